//! Events on stderr: bars on a terminal, and plain lines elsewhere.

use std::collections::HashMap;
use std::fmt::Display;
use std::io::{self, Write};
use std::sync::Mutex;
use std::time::Duration;

use bytesize::ByteSize;
use cas::Event;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::console::count;
use crate::screen::Screen;

const WITH_TOTAL: &str = "{prefix:>12} [{bar:20}] {bytes:>10} {wide_msg}";
const WITHOUT_TOTAL: &str = "{prefix:>12} {spinner} {bytes:>10} {wide_msg}";
const SPINNER: &str = "     probing {spinner} {msg}";
const TICK: Duration = Duration::from_millis(100);

pub struct Progress {
    /// `None` where there are no bars.
    screen: Option<MultiProgress>,
    bars: Mutex<HashMap<u64, ProgressBar>>,
    /// It turns while remotes are probed.
    spinner: Mutex<Option<ProgressBar>>,
}

impl Progress {
    pub fn new(allow_bars: bool) -> Self {
        let draw = |screen| ProgressDrawTarget::term_like_with_hz(Box::new(screen), 20);
        let screen =
            Screen::open().filter(|_| allow_bars).map(draw).map(MultiProgress::with_draw_target);
        Self { screen, bars: Mutex::default(), spinner: Mutex::default() }
    }

    pub fn show(&self, event: Event) {
        match (event, &self.screen) {
            (Event::Warning { message, .. }, _) => self.line(format_args!("warning: {message}")),
            (Event::Waiting { reason, .. }, _) => self.line(format_args!("waiting for {reason}")),
            (Event::Compiling { bytes, .. }, _) => self
                .line(format_args!("compiling a getter of {} for its first use", ByteSize(bytes))),
            (Event::FetchStarted { source, .. }, None) => {
                self.line(format_args!("fetching {source}"))
            }
            // Until data flows, ssh or git may be prompting, and a bar would erase the question.
            (Event::FetchStarted { id, source, .. }, Some(_)) => {
                self.bars.lock().unwrap().insert(id, ProgressBar::hidden().with_message(source));
            }
            (Event::Progress { id, phase, done, total, .. }, Some(screen)) => {
                if let Some(bar) = self.bars.lock().unwrap().get(&id) {
                    bar.set_style(style(if total.is_some() { WITH_TOTAL } else { WITHOUT_TOTAL }));
                    bar.set_prefix(phase);
                    bar.update(|state| {
                        state.set_len(total.unwrap_or(done));
                        state.set_pos(done);
                    });
                    if bar.is_hidden() {
                        screen.add(bar.clone()).enable_steady_tick(TICK);
                    }
                }
            }
            (Event::FetchEnded { id, .. }, Some(screen)) => {
                if let Some(bar) = self.bars.lock().unwrap().remove(&id) {
                    bar.finish_and_clear();
                    screen.remove(&bar);
                }
            }
            _ => {}
        }
    }

    pub fn spin(&self, pending: usize) {
        let Some(screen) = &self.screen else { return };
        let mut spinner = self.spinner.lock().unwrap();
        if let Some(done) = spinner.take_if(|_| pending == 0) {
            done.finish_and_clear();
            screen.remove(&done);
        }
        if pending > 0 {
            let start = || {
                let new = screen.add(ProgressBar::new_spinner().with_style(style(SPINNER)));
                new.enable_steady_tick(TICK);
                new
            };
            spinner.get_or_insert_with(start).set_message(count(pending as u64, "source"));
        }
    }

    /// Takes every bar off the screen, for good.
    pub fn erase(&self) {
        if let Some(screen) = &self.screen {
            self.bars.lock().unwrap().drain().for_each(|(_, bar)| bar.finish_and_clear());
            self.spin(0);
            let _ = screen.clear();
            screen.set_draw_target(ProgressDrawTarget::hidden());
        }
    }

    /// Writes a whole line at once, above any bars. A closed stderr is no reason to stop.
    pub fn line(&self, text: impl Display) {
        let write = || drop(io::stderr().write_all(format!("{text}\n").as_bytes()));
        self.screen.as_ref().map_or_else(write, |screen| screen.suspend(write));
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid").progress_chars("=> ")
}
