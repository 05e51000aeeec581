//! Archives and checksums for getters of `cas`.
//!
//! [`unpack`] puts one archive of a known [`Format`] into a tree. [`Download`] builds on it, for a
//! getter whose source is one file that the address's `archive=`, `filename=` and `checksum=`
//! parameters describe.
//!
//! ```no_run
//! use cas_archive::{Format, Limits};
//! use cas_getter::{Result, Source, http::Request, sink::Tree};
//!
//! fn fetch(source: &Source) -> Result<()> {
//!     let body = Request::get(&source.url).send()?.error_for_status()?;
//!     // Leaves out the one directory that holds all of the archive's files.
//!     let mut tree = Tree::stripping("*");
//!     cas_archive::unpack(Format::TAR_GZ, body, Limits::of(source), &mut tree)?;
//!     tree.finish()
//! }
//! ```

mod checksum;
mod compression;
mod download;
mod entries;
mod format;
mod limits;
mod member;
mod sparse;
mod sums;
mod tar;
mod tee;
mod unpack;
mod watched;
mod zip;

pub use checksum::Checksum;
pub use compression::Compression;
pub use download::Download;
pub use format::Format;
pub use limits::Limits;
pub use tee::Tee;
pub use unpack::{decompress, unpack};
