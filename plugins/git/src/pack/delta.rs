//! Applying a delta to its base. gix keeps its own version private.

use std::io::Read;

use cas_getter::{Error, Result};

use super::{File, allocate, corrupt};

const COPY: u8 = 0x80;

/// No instruction is longer, with the bytes that it inserts.
const LONGEST_INSTRUCTION: usize = 128;

/// How much of a streamed delta is in memory at a time.
const PIECE: u64 = 64 << 10;

/// What a delta claims of its base, and of what it makes.
#[derive(Clone, Copy, Default)]
pub struct Sizes {
    pub base: u64,
    pub result: u64,
}

enum Instruction<'a> {
    Insert(&'a [u8]),
    Copy { offset: usize, length: usize },
}

pub fn sizes(mut delta: &[u8]) -> Option<Sizes> {
    take_sizes(&mut delta)
}

pub fn apply(base: &[u8], mut delta: &[u8]) -> Result<Vec<u8>> {
    let sizes = take_sizes(&mut delta).filter(|sizes| sizes.base == base.len() as u64);
    let size = sizes.ok_or_else(misfit)?.result;
    let mut result = allocate(size)?;
    while !delta.is_empty() {
        let room = size as usize - result.len();
        let piece = take_instruction(&mut delta).and_then(|instruction| match instruction {
            Instruction::Insert(bytes) => Some(bytes),
            Instruction::Copy { offset, length } => base.get(offset..)?.get(..length),
        });
        result.extend_from_slice(piece.filter(|piece| piece.len() <= room).ok_or_else(misfit)?);
    }
    if result.len() as u64 == size { Ok(result) } else { Err(misfit()) }
}

/// As [`apply`], in bounded memory. It gives `each` the result in pieces.
pub fn stream(
    base: &mut File,
    mut delta: impl Read,
    mut each: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let (mut buffer, mut room) = (Vec::new(), None);
    loop {
        let is_last = delta.by_ref().take(PIECE).read_to_end(&mut buffer)? < PIECE as usize;
        let mut rest = &buffer[..];
        let claimed = || Some(take_sizes(&mut rest).filter(|it| it.base == base.len())?.result);
        let mut left = room.or_else(claimed).ok_or_else(misfit)?;
        while rest.len() > if is_last { 0 } else { LONGEST_INSTRUCTION } {
            let mut count = |length| left.checked_sub(length as u64).map(|less| left = less);
            match take_instruction(&mut rest).ok_or_else(misfit)? {
                Instruction::Insert(bytes) => {
                    count(bytes.len()).ok_or_else(misfit)?;
                    each(bytes)?;
                }
                Instruction::Copy { offset, length } => {
                    let range = offset as u64..offset as u64 + length as u64;
                    count(length).filter(|()| range.end <= base.len()).ok_or_else(misfit)?;
                    base.stream_range(range, &mut each)?;
                }
            }
        }
        if is_last {
            return if left == 0 { Ok(()) } else { Err(misfit()) };
        }
        room = Some(left);
        buffer.drain(..buffer.len() - rest.len());
    }
}

fn misfit() -> Error {
    corrupt("a delta does not fit its base")
}

fn take_instruction<'a>(delta: &mut &'a [u8]) -> Option<Instruction<'a>> {
    match *delta.split_off_first()? {
        0 => None,
        length @ ..COPY => delta.split_off(..usize::from(length)).map(Instruction::Insert),
        instruction => {
            let offset = take_sparse(delta, instruction & 0x0f)?;
            let length = take_sparse(delta, instruction >> 4 & 0x07)?;
            Some(Instruction::Copy { offset, length: if length == 0 { 0x10000 } else { length } })
        }
    }
}

fn take_sizes(delta: &mut &[u8]) -> Option<Sizes> {
    Some(Sizes { base: take_size(delta)?, result: take_size(delta)? })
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
