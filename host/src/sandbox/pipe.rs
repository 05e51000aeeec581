//! The `pipe` import.

use wasmtime::component::Resource;

use super::bindings::{pipe, types};
use super::instance::State;
use crate::error::Result;
use crate::net::Pipe;

/// The most that one read returns, whatever the guest asks for.
const READ_BYTES: u32 = 1 << 20;

type Reply<T> = wasmtime::Result<Result<T, types::Error>>;

impl State {
    fn reply<T>(&self, result: Result<T>) -> Reply<T> {
        Ok(result.map_err(|error| self.verdict.network_failed(error)))
    }
}

impl pipe::Host for State {
    async fn connect(
        &mut self,
        service: String,
        options: Vec<(String, String)>,
    ) -> Reply<Resource<Pipe>> {
        let connections = &self.connections;
        let connected = async { connections.session()?.connect(&service, &options).await }.await;
        match connected {
            Ok(pipe) => Ok(Ok(self.table.push(pipe)?)),
            Err(error) => self.reply(Err(error)),
        }
    }
}

impl pipe::HostConnection for State {
    async fn read(&mut self, pipe: Resource<Pipe>, max: u32) -> Reply<Vec<u8>> {
        let read = self.table.get_mut(&pipe)?.read(max.min(READ_BYTES) as usize).await;
        self.reply(read)
    }

    async fn write(&mut self, pipe: Resource<Pipe>, bytes: Vec<u8>) -> Reply<()> {
        let written = self.table.get_mut(&pipe)?.write(&bytes).await;
        self.reply(written)
    }

    async fn finish(&mut self, pipe: Resource<Pipe>) -> Reply<()> {
        let finished = self.table.get_mut(&pipe)?.finish().await;
        self.reply(finished)
    }

    async fn drop(&mut self, pipe: Resource<Pipe>) -> wasmtime::Result<()> {
        self.table.delete(pipe)?;
        Ok(())
    }
}
