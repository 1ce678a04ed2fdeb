//! The processor's sticky underflow and overflow flags, which watch every operation at no cost.
//!
//! Kernels store their results to memory, and the assembly here may read any memory, so the
//! compiler cannot move arithmetic across it. The flags belong to the thread.

use std::{cell::Cell, marker::PhantomData};

/// Elsewhere, every run uses the wide type.
pub const AVAILABLE: bool = cfg!(any(target_arch = "x86_64", target_arch = "aarch64"));

thread_local! {
    /// Stands in for the processor's flags in arithmetic that is done in software.
    static RAISED: Cell<bool> = const { Cell::new(false) };
}

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    /// All exceptions masked, rounding to nearest, subnormals honoured.
    pub const CLEAN: u64 = 0x1F80;
    /// Invalid, division by zero, overflow, underflow.
    pub const OUT_OF_RANGE: u64 = 0b1_1101;
    pub const UNDERFLOW: u64 = 0b1_0000;
    /// Results only. Subnormal operands are still honoured.
    pub const FLUSH: u64 = 0x8000;

    pub fn read() -> u64 {
        let mut value = 0u32;
        // SAFETY: stores four bytes to a live local.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut value, options(nostack)) };
        value.into()
    }

    pub fn write(value: u64) {
        let value = value as u32;
        // SAFETY: the state is the default, with or without flushing, or this thread's own.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const value, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    /// No traps, rounding to nearest, subnormals honoured.
    pub const CLEAN: u64 = 0;
    /// Invalid, division by zero, overflow, underflow, and an input flushed to zero.
    pub const OUT_OF_RANGE: u64 = 0b1000_1111;
    pub const UNDERFLOW: u64 = 0b1000;
    /// Subnormal operands too, which then raise their own flag.
    pub const FLUSH: u64 = 1 << 24 << MODES_SHIFT;
    /// Arm keeps the modes (FPCR) apart from the flags (FPSR). Each register uses 32 bits.
    const MODES_SHIFT: u32 = 32;

    fn modes() -> u64 {
        let modes;
        // SAFETY: reads the control register.
        unsafe { asm!("mrs {}, fpcr", out(reg) modes, options(nostack)) };
        modes
    }

    pub fn read() -> u64 {
        let flags: u64;
        // SAFETY: reads the status register.
        unsafe { asm!("mrs {}, fpsr", out(reg) flags, options(nostack)) };
        modes() << MODES_SHIFT | flags
    }

    pub fn write(value: u64) {
        let (wanted, flags) = (value >> MODES_SHIFT, u64::from(value as u32));
        // Writing the modes can stall the processor, and they seldom differ.
        if modes() != wanted {
            // SAFETY: the modes are the default, with or without flushing, or this thread's own.
            unsafe { asm!("msr fpcr, {}", in(reg) wanted, options(nostack)) };
        }
        // SAFETY: the status register holds flags only.
        unsafe { asm!("msr fpsr, {}", in(reg) flags, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub const CLEAN: u64 = 0;
    pub const OUT_OF_RANGE: u64 = 0;
    pub const UNDERFLOW: u64 = 0;
    pub const FLUSH: u64 = 0;

    pub fn read() -> u64 {
        0
    }

    pub fn write(_value: u64) {}
}

pub fn clear() {
    RAISED.set(false);
    register::write(register::CLEAN);
}

pub fn raise() {
    RAISED.set(true);
}

pub fn out_of_range() -> bool {
    RAISED.get() || register::read() & register::OUT_OF_RANGE != 0
}

/// From here on, a result below the normal range is zero. That is fast, where subnormals are slow.
pub fn start_flushing() {
    RAISED.set(out_of_range());
    register::write(register::CLEAN | register::FLUSH);
}

/// Says whether anything was flushed. Any other flag stays raised.
pub fn stop_flushing() -> bool {
    let flags = register::read() & register::OUT_OF_RANGE;
    register::write(register::CLEAN);
    if flags & !register::UNDERFLOW != 0 {
        raise();
    }
    flags != 0
}

/// The default floating-point state, which another library may have left. Gives the caller's thread
/// its own back when dropped, so it cannot be sent to another.
pub struct Environment(u64, PhantomData<*const ()>);

impl Environment {
    pub fn enter() -> Self {
        let callers = Self(register::read(), PhantomData);
        clear();
        callers
    }
}

impl Drop for Environment {
    fn drop(&mut self) {
        register::write(self.0);
    }
}

#[cfg(all(test, any(target_arch = "x86_64", target_arch = "aarch64")))]
mod tests {
    use std::hint::black_box;

    use super::*;

    const FLUSH_TO_ZERO: u64 = if cfg!(target_arch = "x86_64") {
        0x8040
    } else {
        1 << 24 << 32
    };

    fn keeps_subnormals() -> bool {
        black_box(black_box(f64::MIN_POSITIVE) / 3.0).to_bits() != 0
    }

    #[test]
    fn flushing_to_zero_is_turned_off_and_given_back() {
        let _outer = Environment::enter();
        register::write(register::CLEAN | FLUSH_TO_ZERO);
        assert!(!keeps_subnormals());
        let (callers, inner) = (register::read(), Environment::enter());
        assert!(!out_of_range());
        assert!(keeps_subnormals());
        assert!(out_of_range());
        drop(inner);
        assert_eq!(register::read(), callers);
        assert!(!keeps_subnormals());
    }

    #[test]
    fn a_flush_is_told_apart_from_an_overflow() {
        let _environment = Environment::enter();
        start_flushing();
        assert!(!stop_flushing());
        start_flushing();
        assert!(!keeps_subnormals());
        assert!(stop_flushing() && !out_of_range());
        start_flushing();
        black_box(black_box(f64::MAX) * 2.0);
        stop_flushing();
        assert!(out_of_range());
    }
}
