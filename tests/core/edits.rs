//! Changes to stored files that leave them a right checksum.
//!
//! The fuzz targets use this file too.

use fastrand::Rng;
use xxhash_rust::xxh3::xxh3_64;

/// Puts the right checksum in a file's last eight bytes.
pub fn sealed(mut file: Vec<u8>) -> Vec<u8> {
    if let Some((body, sum)) = file.split_last_chunk_mut() {
        *sum = xxh3_64(body).to_le_bytes();
    }
    file
}

/// A plan file after a `change` to its contents. The checksum stays as it was.
pub fn changed_plan(file: &[u8], change: impl FnOnce(&mut Vec<u8>)) -> Option<Vec<u8>> {
    let (head, rest) = file.split_at_checked("rcinfer plan\n".len() + 4)?;
    let (body, sum) = rest.split_last_chunk::<8>()?;
    let mut body = body.to_vec();
    change(&mut body);
    Some([head, &body, sum].concat())
}

/// A checkpoint file after a `change` to its run, its cursor or its memory, with the lengths mended.
/// The checksum stays as it was.
pub fn changed_checkpoint(
    file: &[u8],
    rng: &mut Rng,
    change: impl FnOnce(&mut Vec<u8>, &mut Rng),
) -> Option<Vec<u8>> {
    let (head, rest) = file.split_at_checked("rcinfer checkpoint\n".len() + 4)?;
    let (rest, sum) = rest.get(8..)?.split_last_chunk::<8>()?;
    let ((query, mut run, mut cursor, mut spilled), memory) =
        postcard::take_from_bytes::<(u128, Vec<u8>, Vec<u8>, u64)>(rest).ok()?;
    let mut memory = memory.to_vec();
    match rng.u8(..20) {
        0 => spilled = rng.u64(..) >> rng.u8(..64),
        1 | 2 => change(&mut memory, rng),
        3..=6 => change(&mut cursor, rng),
        _ => change(&mut run, rng),
    }
    let header = postcard::to_stdvec(&(query, run, cursor, spilled)).unwrap();
    let len = (header.len() as u64).to_le_bytes();
    Some([head, &len, &header, &memory, sum].concat())
}

/// Changes some of the integers in postcard's encoding, where each ends with a byte under 128.
///
/// In a tree, a copy repeats a leaf and a swap gives another tree. Among the loops, they and small
/// steps give other variables, owners and depths.
pub fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let encoded = |number: u64| postcard::to_stdvec(&number).unwrap();
    let decoded = |bytes: &[u8]| postcard::from_bytes::<u64>(bytes).unwrap_or(0);
    let mut numbers = Vec::from_iter(bytes.split_inclusive(|&byte| byte < 128).map(Vec::from));
    for _ in 0..[1, 1, 1, 2, 4][rng.usize(..5)] {
        if numbers.is_empty() {
            break;
        }
        let at = rng.usize(..numbers.len());
        let reach = [2, 8, 30][rng.usize(..3)];
        let near = rng.usize(at.saturating_sub(reach)..numbers.len().min(at + reach + 1));
        let (old, between) = (decoded(&numbers[at]), at.min(near)..=at.max(near));
        let new = encoded(match rng.u8(..8) {
            0..=2 => old.wrapping_add(1),
            3 | 4 => old.saturating_sub(1),
            5 => rng.u64(..16),
            6 => old.wrapping_mul(2),
            _ => u64::MAX >> [0, 1, 4, 24, 32, 33, 44, 54][rng.usize(..8)],
        });
        match rng.u8(..16) {
            0..=5 => numbers[at] = new,
            6..=9 => numbers.swap(at, near),
            10 | 11 => numbers[at] = numbers[near].clone(),
            // Sizes that must agree change together.
            12 => (numbers[between].iter_mut())
                .filter(|number| decoded(number) == old)
                .for_each(|number| number.clone_from(&new)),
            13 => numbers[between].rotate_left(1),
            // A list gains or loses an element, if `at` is its length.
            14 => {
                numbers[at] = encoded(old.wrapping_add(1));
                numbers.insert(*between.end(), numbers[*between.end()].clone());
            }
            _ => {
                numbers[at] = encoded(old.saturating_sub(1));
                numbers.remove(*between.end());
            }
        }
    }
    *bytes = numbers.concat();
    if rng.u8(..20) == 0 && bytes.len() >= 8 {
        let odd = [0.0, -1.0, 1e-320, 1e300, f64::INFINITY, f64::NAN][rng.usize(..6)];
        let at = rng.usize(..=bytes.len() - 8);
        bytes[at..at + 8].copy_from_slice(&odd.to_le_bytes());
    }
}
