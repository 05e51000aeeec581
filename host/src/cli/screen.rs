//! The terminal on stderr, less a margin at the right.
//!
//! The cursor rests at the end of the last bar. At the very edge, the `^C` that the terminal echoes
//! would move it to the next line, and a bar would be left behind.

use std::io;

use console::Term;
use indicatif::TermLike;

const MARGIN: u16 = 8;

#[derive(Debug)]
pub struct Screen(Term);

impl Screen {
    /// `None` unless stderr is a terminal that can move its cursor.
    pub fn open() -> Option<Self> {
        let is_capable = !indicatif::ProgressDrawTarget::stderr().is_hidden();
        is_capable.then(|| Self(Term::buffered_stderr()))
    }
}

impl TermLike for Screen {
    fn width(&self) -> u16 {
        self.0.width().saturating_sub(MARGIN).max(1)
    }

    fn height(&self) -> u16 {
        self.0.height()
    }

    fn move_cursor_up(&self, lines: usize) -> io::Result<()> {
        self.0.move_cursor_up(lines)
    }

    fn move_cursor_down(&self, lines: usize) -> io::Result<()> {
        self.0.move_cursor_down(lines)
    }

    fn move_cursor_right(&self, columns: usize) -> io::Result<()> {
        self.0.move_cursor_right(columns)
    }

    fn move_cursor_left(&self, columns: usize) -> io::Result<()> {
        self.0.move_cursor_left(columns)
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.0.write_line(text)
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        self.0.write_str(text)
    }

    fn clear_line(&self) -> io::Result<()> {
        self.0.clear_line()
    }

    fn flush(&self) -> io::Result<()> {
        self.0.flush()
    }
}
