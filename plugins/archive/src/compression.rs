//! Compressed streams, read as their command-line tools read them.

use std::fmt;
use std::io::{self, BufRead, Read};

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;
use lzma_rust2::XzReader;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use crate::entries::unsupported;
use crate::format::stem;

/// A way to compress one stream of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// `.gz`
    Gzip,
    /// `.bz2`
    Bzip2,
    /// `.xz`
    Xz,
    /// `.zst`
    Zstd,
}

impl Compression {
    const ALL: [Self; 4] = [Self::Gzip, Self::Bzip2, Self::Xz, Self::Zstd];

    /// The compression with this name: `gz`, `bz2`, `xz` or `zst`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|compression| compression.extension() == name)
    }

    /// The compression that a file's extension names.
    pub fn of_file(file: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|compression| stem(file, compression.extension()).is_some())
    }

    /// The compression of a stream that starts with `head`.
    pub(crate) fn of_content(head: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|compression| head.len() >= 6 && compression.may_start(head))
    }

    /// Whether `bytes` agree, as far as they go, with the start of a member.
    fn may_start(self, bytes: &[u8]) -> bool {
        let agrees = |bytes: &[u8], magic: &[u8]| bytes.iter().zip(magic).all(|(a, b)| a == b);
        match (self, bytes) {
            (Self::Gzip, _) => agrees(bytes, b"\x1f\x8b"),
            (Self::Bzip2, _) => agrees(bytes, b"BZh"),
            (Self::Xz, _) => agrees(bytes, b"\xfd7zXZ\0"),
            // A skippable frame.
            (Self::Zstd, [0x50..=0x5f, rest @ ..]) => agrees(rest, b"\x2a\x4d\x18"),
            (Self::Zstd, _) => agrees(bytes, b"\x28\xb5\x2f\xfd"),
        }
    }

    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Gzip => "gz",
            Self::Bzip2 => "bz2",
            Self::Xz => "xz",
            Self::Zstd => "zst",
        }
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.extension())
    }
}

type Input<'a> = &'a mut dyn BufRead;

/// Decodes members until no other follows. Parallel compressors write many, and bsdtar pads the
/// last with zeros, which the libraries' own multi-member readers reject.
pub(crate) struct Decoder<'a> {
    compression: Compression,
    member: Option<Member<'a>>,
    members: u64,
}

impl<'a> Decoder<'a> {
    pub(crate) fn new(compression: Compression, input: Input<'a>) -> io::Result<Self> {
        Ok(Self { compression, member: Some(Member::open(compression, input)?), members: 1 })
    }

    /// How many members it has met.
    pub(crate) fn members(&self) -> u64 {
        self.members
    }
}

impl Read for Decoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.member {
            let count = member.reader().read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            if let Some(input) = self.member.take().map(Member::close)
                && skip_zeros(input)?
                && self.compression.may_start(input.fill_buf()?)
            {
                self.member = Some(Member::open(self.compression, input)?);
                self.members += 1;
            }
        }
        Ok(0)
    }
}

enum Member<'a> {
    Gzip(Box<GzDecoder<Input<'a>>>),
    Bzip2(BzDecoder<Input<'a>>),
    Xz(Box<XzReader<Input<'a>>>),
    Zstd(Box<ZstdFrame<'a>>),
}

impl<'a> Member<'a> {
    fn open(compression: Compression, input: Input<'a>) -> io::Result<Self> {
        Ok(match compression {
            Compression::Gzip => Self::Gzip(Box::new(GzDecoder::new(input))),
            Compression::Bzip2 => Self::Bzip2(BzDecoder::new(input)),
            Compression::Xz => Self::Xz(Box::new(XzReader::new(input, false))),
            Compression::Zstd => Self::Zstd(Box::new(ZstdFrame::open(input)?)),
        })
    }

    fn reader(&mut self) -> &mut dyn Read {
        match self {
            Self::Gzip(decoder) => decoder,
            Self::Bzip2(decoder) => decoder,
            Self::Xz(decoder) => decoder,
            Self::Zstd(decoder) => decoder,
        }
    }

    fn close(self) -> Input<'a> {
        match self {
            Self::Gzip(decoder) => decoder.into_inner(),
            Self::Bzip2(decoder) => decoder.into_inner(),
            Self::Xz(decoder) => decoder.into_inner(),
            Self::Zstd(decoder) => decoder.input,
        }
    }
}

/// ruzstd's own reader neither passes over skippable frames, which pzstd writes, nor compares
/// checksums.
struct ZstdFrame<'a> {
    input: Input<'a>,
    /// None for a skippable frame.
    decoder: Option<FrameDecoder>,
}

impl<'a> ZstdFrame<'a> {
    fn open(input: Input<'a>) -> io::Result<Self> {
        let mut decoder = FrameDecoder::new();
        match decoder.init(&mut *input) {
            Ok(()) => Ok(Self { input, decoder: Some(decoder) }),
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => {
                let length = u64::from(length);
                if io::copy(&mut Read::take(&mut *input, length), &mut io::sink())? < length {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                Ok(Self { input, decoder: None })
            }
            Err(FrameDecoderError::WindowSizeTooBig { max, .. }) => {
                Err(unsupported(format_args!("it needs a zstd window over {} MiB", max >> 20))
                    .into())
            }
            Err(FrameDecoderError::DictNotProvided { .. }) => {
                Err(unsupported("it needs a zstd dictionary").into())
            }
            Err(error) => Err(io::Error::other(error)),
        }
    }
}

impl Read for ZstdFrame<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(decoder) = &mut self.decoder else { return Ok(0) };
        while decoder.can_collect() == 0 && !decoder.is_finished() {
            let one_block = BlockDecodingStrategy::UptoBlocks(1);
            decoder.decode_blocks(&mut *self.input, one_block).map_err(io::Error::other)?;
        }
        if decoder.can_collect() == 0
            && let Some(written) = decoder.get_checksum_from_data()
            && Some(written) != decoder.get_calculated_checksum()
        {
            return Err(io::Error::other("a frame does not match its checksum"));
        }
        decoder.read(buffer)
    }
}

/// Whether anything but zeros is left.
fn skip_zeros(input: Input<'_>) -> io::Result<bool> {
    loop {
        let bytes = input.fill_buf()?;
        match bytes.iter().take_while(|&&byte| byte == 0).count() {
            0 => return Ok(!bytes.is_empty()),
            zeros => input.consume(zeros),
        }
    }
}
