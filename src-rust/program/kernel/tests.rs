//! The choice of a kernel, on random axes.

use super::{Access::Scattered, *};

#[test]
fn a_chosen_kernel_suits_its_axes_and_keeps_their_work() {
    let (mut random, mut seen) = (fastrand::Rng::with_seed(1), [false; 3]);
    let mut chooser = Chooser::default();
    for _ in 0..2000 {
        let (mut axes, mut next) = (Vec::new(), [1; 3]);
        for _ in 0..random.usize(..6) {
            let (len, absent) = (
                random.choice([1, 2, 3, 4, 7, 32, 64, 1031]).unwrap(),
                random.usize(..4),
            );
            let strides = [0, 1, 2].map(|side| if side == absent { 0 } else { next[side] });
            next = [0, 1, 2].map(|side| next[side].max(strides[side] * len));
            axes.push(Axis { len, strides });
        }
        random.shuffle(&mut axes);
        let (work, given) = (points(&axes), axes.clone());
        let kernel = choose(&mut axes, 0).kernel;
        for mut again in [given.clone(), given] {
            assert_eq!(chooser.choose(&mut again, 0).kernel, kernel);
            assert_eq!(again, axes);
        }
        assert!(kernel.suits(&axes), "{kernel:?} on {axes:?}");
        assert_eq!(points(&axes), work);
        seen[match kernel {
            Kernel::Scalar => 0,
            Kernel::Tiles { access, .. } => 1 + usize::from(access.contains(&Scattered)),
        }] = true;
    }
    assert_eq!(seen, [true; 3]);
}
