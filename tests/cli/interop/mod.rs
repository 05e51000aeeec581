//! Targets under real tools, and on real file systems.

mod folding;
mod tools;
