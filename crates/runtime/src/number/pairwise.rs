//! The sum of floats, in the order in which NumPy adds them.
//!
//! It halves the items until at most 128 are left, and adds those in eight columns.

use std::ops::Add;

const COLUMNS: usize = 8;
const LONGEST_RUN: usize = 128;
/// Compiled code computes a row in runs of at most this many items, each of which is one of NumPy's halves.
pub const SCRATCH_RUN: usize = 1024;
/// No row is halved more often.
pub const DEEPEST: i64 = 64;

/// For the run that starts at `start` in a row of `count`: its length, and how many second halves end with it.
pub fn run_at(mut count: usize, mut start: usize) -> (usize, usize) {
    let mut ended = 0;
    while count > SCRATCH_RUN {
        let half = first_half(count);
        (count, start, ended) = if start < half { (half, start, 0) } else { (count - half, start - half, ended + 1) };
    }
    (count, ended)
}

fn first_half(count: usize) -> usize {
    count / 2 / COLUMNS * COLUMNS
}

/// # Safety
/// There must be `count` floats, `stride` bytes apart, from `first` on.
pub unsafe extern "C" fn sum<T: Copy + Default + Add<Output = T> + Into<f64>>(
    first: *const T,
    count: usize,
    stride: isize,
) -> f64 {
    let total = match stride {
        _ if count == 0 => T::default(),
        // SAFETY: as the caller promises.
        _ if stride == size_of::<T>() as isize => halves(0, count, &|index| unsafe { *first.add(index) }),
        // SAFETY: as the caller promises.
        _ => halves(0, count, &|index| unsafe { *first.byte_offset(index as isize * stride) }),
    };
    (T::default() + total).into()
}

fn halves<T: Copy + Add<Output = T>>(start: usize, count: usize, item: &impl Fn(usize) -> T) -> T {
    if count > LONGEST_RUN {
        let half = first_half(count);
        return halves(start, half, item) + halves(start + half, count - half, item);
    }
    let whole = count / COLUMNS * COLUMNS;
    let mut total = item(start);
    if whole > 0 {
        let mut columns: [T; COLUMNS] = std::array::from_fn(|column| item(start + column));
        for row in (start + COLUMNS..start + whole).step_by(COLUMNS) {
            columns = std::array::from_fn(|column| columns[column] + item(row + column));
        }
        let [a, b, c, d, e, f, g, h] = columns;
        total = ((a + b) + (c + d)) + ((e + f) + (g + h));
    }
    (start + whole.max(1)..start + count).fold(total, |total, index| total + item(index))
}
