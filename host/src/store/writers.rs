//! Writing blobs on other threads, while the getter goes on decoding.

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::SystemTime;

use super::abandoned::Abandoned;
use super::{Blob, Store};
use crate::error::Result;
use crate::os::Lock;

/// Files travel in batches, since waking a thread costs as much as writing a small file.
const BATCH_FILES: usize = 16;
const BATCH_BYTES: usize = 512 << 10;

/// The batches in flight for each thread, which bounds the memory that they hold.
const BATCHES_PER_THREAD: usize = 8;

/// The blobs that a batch created, and how it ended.
type Report = (Vec<Blob>, Result<()>);

/// Dropped before [`Writers::keep`], it gives back the blobs that it created.
pub(super) struct Writers {
    store: Store,
    batch: Vec<(Blob, Vec<u8>)>,
    batch_bytes: usize,
    in_flight: usize,
    reports: (Sender<Report>, Receiver<Report>),
    created: Vec<Blob>,
    started: SystemTime,
    lock: Option<Lock>,
}

impl Writers {
    pub(super) fn new(store: &Store) -> Self {
        let (lock, started, reports) = (store.lock_blobs(), SystemTime::now(), mpsc::channel());
        let (batch, batch_bytes, in_flight, created) = Default::default();
        Self {
            store: store.clone(),
            batch,
            batch_bytes,
            in_flight,
            reports,
            created,
            started,
            lock,
        }
    }

    /// Blocks while the disk is behind. An error may be an earlier blob's.
    pub(super) fn send(&mut self, blob: Blob, bytes: Vec<u8>) -> Result<()> {
        self.batch_bytes += bytes.len();
        self.batch.push((blob, bytes));
        if self.batch.len() < BATCH_FILES && self.batch_bytes < BATCH_BYTES {
            return Ok(());
        }
        self.dispatch();
        self.wait_for(rayon::current_num_threads().min(8) * BATCHES_PER_THREAD)
    }

    /// This thread would only wait, so it writes the last batch itself.
    pub(super) fn flush(&mut self) -> Result<()> {
        self.batch_bytes = 0;
        let (created, result) = write(&self.store, std::mem::take(&mut self.batch));
        self.created.extend(created);
        result.and_then(|()| self.wait_for(0))
    }

    pub(super) fn note_created(&mut self, blob: Blob) {
        self.created.push(blob);
    }

    pub(super) fn keep(&mut self) {
        self.created.clear();
    }

    fn dispatch(&mut self) {
        let (store, batch, report) =
            (self.store.clone(), std::mem::take(&mut self.batch), self.reports.0.clone());
        self.batch_bytes = 0;
        self.in_flight += 1;
        rayon::spawn(move || {
            let written = write(&store, batch);
            drop(store);
            report.send(written).expect("the receiver waits for every batch");
        });
    }

    fn wait_for(&mut self, most_in_flight: usize) -> Result<()> {
        while self.in_flight > most_in_flight {
            let (created, result) = self.reports.1.recv().expect("this holds a sender");
            self.in_flight -= 1;
            self.created.extend(created);
            result?;
        }
        Ok(())
    }
}

fn write(store: &Store, batch: Vec<(Blob, Vec<u8>)>) -> Report {
    let mut created = Vec::new();
    let result = batch.into_iter().try_for_each(|(blob, bytes)| {
        created.extend(store.blobs().insert(blob, &bytes)?.then_some(blob));
        Ok(())
    });
    (created, result)
}

impl Drop for Writers {
    fn drop(&mut self) {
        while self.wait_for(0).is_err() {}
        self.lock = None;
        let blobs = std::mem::take(&mut self.created);
        self.store.give_back(Abandoned { blobs, started: self.started });
    }
}
