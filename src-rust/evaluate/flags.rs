//! The processor's sticky underflow and overflow flags, which watch every operation at no cost.
//!
//! Kernels store their results to memory, and the assembly here may read any memory, so the
//! compiler cannot move arithmetic across it. The flags belong to the thread.

use std::cell::Cell;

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

    pub fn read() -> u64 {
        let mut value = 0u32;
        // SAFETY: stores four bytes to a live local.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut value, options(nostack)) };
        value.into()
    }

    pub fn write(value: u64) {
        let value = value as u32;
        // SAFETY: the value is the default state, or one that this thread had before.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const value, options(nostack)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub const CLEAN: u64 = 0;
    /// Invalid, division by zero, overflow, underflow, and an input flushed to zero.
    pub const OUT_OF_RANGE: u64 = 0b1000_1111;

    pub fn read() -> u64 {
        let value;
        // SAFETY: reads the status register.
        unsafe { asm!("mrs {}, fpsr", out(reg) value, options(nostack)) };
        value
    }

    pub fn write(value: u64) {
        // SAFETY: the status register holds flags only.
        unsafe { asm!("msr fpsr, {}", in(reg) value, options(nostack)) };
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub const CLEAN: u64 = 0;
    pub const OUT_OF_RANGE: u64 = 0;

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

/// The default floating-point state, which another library may have left. Gives the caller's thread
/// its own back when dropped.
pub struct Environment(u64);

impl Environment {
    pub fn enter() -> Self {
        let callers = Self(register::read());
        clear();
        callers
    }
}

impl Drop for Environment {
    fn drop(&mut self) {
        register::write(self.0);
    }
}
