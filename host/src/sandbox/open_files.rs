//! On Windows, lets a getter rename or remove a file that it has open, as it may on other systems.

use std::sync::Arc;

use wasmtime::StoreContextMut;
use wasmtime::component::{Linker, Resource};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::FsResult;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, HostDescriptor, OpenFlags, PathFlags,
};

use super::instance::State;

type Arguments = (Resource<Descriptor>, PathFlags, String, OpenFlags, DescriptorFlags);

/// wasmtime opens each path as it would a directory, which must not be moved while it is open.
pub(super) fn replace_open(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    linker.instance("wasi:filesystem/types@0.2.12")?.func_wrap_async(
        "[method]descriptor.open-at",
        |mut store: StoreContextMut<'_, State>, arguments: Arguments| {
            Box::new(async move {
                match open(store.data_mut(), arguments).await {
                    Ok(opened) => Ok((Ok(opened),)),
                    Err(error) => Ok((Err(error.downcast()?),)),
                }
            })
        },
    )?;
    linker.allow_shadowing(false);
    Ok(())
}

async fn open(
    state: &mut State,
    (directory, path_flags, path, open_flags, flags): Arguments,
) -> FsResult<Resource<Descriptor>> {
    let opened = state.filesystem().open_at(directory, path_flags, path, open_flags, flags).await?;
    if let Descriptor::File(file) = state.table.get_mut(&opened)? {
        file.file = Arc::new(crate::os::reopen_movable(&file.file)?);
    }
    Ok(opened)
}
