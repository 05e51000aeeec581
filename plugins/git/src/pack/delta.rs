//! Applying a delta to its base. gix keeps its own version private.

use cas_getter::Result;

use super::{allocate, corrupt};

const COPY: u8 = 0x80;

/// The size of what `delta` makes, as it claims.
pub fn result_size(mut delta: &[u8]) -> Option<u64> {
    take_size(&mut delta)?;
    take_size(&mut delta)
}

pub fn apply(base: &[u8], mut delta: &[u8]) -> Result<Vec<u8>> {
    let invalid = || corrupt("a delta does not fit its base");
    take_size(&mut delta).filter(|&size| size == base.len() as u64).ok_or_else(invalid)?;
    let size = take_size(&mut delta).ok_or_else(invalid)?;
    let mut result = allocate(size)?;
    while !delta.is_empty() {
        let room = size as usize - result.len();
        let piece = take_piece(base, &mut delta).filter(|piece| piece.len() <= room);
        result.extend_from_slice(piece.ok_or_else(invalid)?);
    }
    if result.len() as u64 == size { Ok(result) } else { Err(invalid()) }
}

/// The bytes that the next instruction stands for.
fn take_piece<'a, 'd: 'a>(base: &'a [u8], delta: &mut &'d [u8]) -> Option<&'a [u8]> {
    match *delta.split_off_first()? {
        0 => None,
        length @ ..COPY => delta.split_off(..usize::from(length)),
        instruction => {
            let offset = take_sparse(delta, instruction & 0x0f)?;
            let length = take_sparse(delta, instruction >> 4 & 0x07)?;
            base.get(offset..)?.get(..if length == 0 { 0x10000 } else { length })
        }
    }
}

/// A little-endian number of which only the bytes marked in `present` are stored.
fn take_sparse(delta: &mut &[u8], present: u8) -> Option<usize> {
    let mut value = 0;
    for byte in (0..4).filter(|byte| present >> byte & 1 == 1) {
        value |= usize::from(*delta.split_off_first()?) << (8 * byte);
    }
    Some(value)
}

fn take_size(delta: &mut &[u8]) -> Option<u64> {
    let mut size = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *delta.split_off_first()?;
        size |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Some(size);
        }
    }
    None
}
