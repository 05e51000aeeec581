//! A cache on object storage, which holds a bundle for each tree and a small file for each key.

mod client;
mod connect;
mod credentials;
mod transport;

use std::error::Error as StdError;
use std::io::{self, Seek};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, iter};

use futures::{TryStreamExt, stream};
use object_store::buffered::BufWriter;
use object_store::path::Path;
use object_store::{GetResult, ObjectStore, ObjectStoreExt};
use tokio::sync::{OnceCell, mpsc};
use tokio_util::io::{ReaderStream, StreamReader, SyncIoBridge};
use url::Url;

pub(crate) use self::client::CacheClient;
use crate::bundle::{self, Contents, LONGEST_RECORD};
use crate::digest::Digest;
use crate::error::{Doing, Error, ErrorKind, Result};
use crate::limits::Limits;
use crate::net::Network;
use crate::store::{Key, KeyRecord, Store, Tree};
use crate::{files, task, text};

/// A larger bundle is uploaded in parts of this size.
const PART: usize = 8 << 20;

/// What the user asked for.
#[derive(Debug, smart_default::SmartDefault)]
pub(crate) struct Options {
    pub(crate) url: Option<String>,
    pub(crate) write: bool,
    #[default(Duration::from_secs(10))]
    pub(crate) timeout: Duration,
    pub(crate) instance_credentials: bool,
}

pub(crate) struct RemoteCache {
    url: Url,
    prefix: Path,
    options: Options,
    network: Network,
    /// Made on first use, so that a local hit pays nothing.
    objects: OnceCell<Arc<dyn ObjectStore>>,
}

impl RemoteCache {
    pub(crate) fn new(options: Options, network: &Network) -> Result<Option<Self>> {
        let invalid = |message: &str| {
            ErrorKind::Invalid.error(message).with_help(
                "give --remote, or `url` under [remote], one of s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, az://CONTAINER/PREFIX and file:///DIRECTORY; credentials go in the provider's variables",
            )
        };
        let Some(address) = options.url.as_deref().filter(|address| !address.is_empty()) else {
            return if options.write {
                Err(invalid("there is no remote to write to"))
            } else {
                Ok(None)
            };
        };
        let (url, prefix) =
            parse(address).ok_or_else(|| invalid("the remote cache's address is not valid"))?;
        Ok(Some(Self { url, prefix, options, network: network.clone(), objects: OnceCell::new() }))
    }

    pub(crate) fn url(&self) -> &Url {
        &self.url
    }

    pub(crate) fn is_local(&self) -> bool {
        self.url.scheme() == "file"
    }

    async fn has_tree(&self, digest: Digest) -> Result<bool> {
        Ok(optional(self.objects().await?.head(&self.path("trees", digest)).await)?.is_some())
    }

    /// Puts a tree and its blobs in the store, unpacking them as they arrive.
    async fn get_tree(
        &self,
        store: &Store,
        digest: Digest,
        limits: Limits,
    ) -> Result<Option<Tree>> {
        let Some(object) = self.get("trees", digest).await? else { return Ok(None) };
        limits.check_size("its bundle", 0, object.meta.size.saturating_sub(limits.memory))?;
        let (store, (sender, mut receiver)) = (store.clone(), mpsc::channel(16));
        // The reader sees the end when the download is dropped.
        let chunks = stream::poll_fn(move |context| receiver.poll_recv(context));
        let from = SyncIoBridge::new(StreamReader::new(chunks));
        let unpack =
            task::blocking(move |cancel| bundle::read(&store, from, Some(digest), limits, cancel));
        let download = async move {
            let mut chunks = object.into_stream();
            while let Some(chunk) = chunks.try_next().await?
                && sender.send(io::Result::Ok(chunk)).await.is_ok()
            {}
            Ok(())
        };
        let (downloaded, unpacked) = tokio::join!(download, unpack);
        downloaded.map_err(explain)?;
        Ok(unpacked?.trees.remove(&digest))
    }

    async fn put_tree(&self, store: &Store, tree: Tree) -> Result<()> {
        let (path, store) = (self.path("trees", tree.digest()), store.clone());
        let packed = task::blocking(move |cancel| -> Result<_> {
            let mut contents = Contents::default();
            contents.add(tree);
            let scratch = store.scratch();
            let draft = files::draft(&scratch.join("bundle"));
            let mut file = draft.doing(|| format!("write to {}", scratch.display()))?.into_file();
            bundle::write(&store, &contents, &file, cancel)?;
            file.rewind()?;
            Ok(file)
        });
        let mut parts = ReaderStream::with_capacity(tokio::fs::File::from(packed.await?), PART);
        let mut upload = BufWriter::with_capacity(self.objects().await?.clone(), path, PART)
            .with_max_concurrency(2);
        while let Some(part) = parts.try_next().await? {
            if let Err(cause) = upload.put(part).await {
                // Parts that are left behind are billed for.
                let _ = upload.abort().await;
                return Err(explain(cause));
            }
        }
        let finished = tokio::io::AsyncWriteExt::shutdown(&mut upload).await;
        finished.map_err(|cause| cause.downcast().map_or_else(Error::from, explain))
    }

    async fn get_key(&self, key: Key) -> Result<Option<KeyRecord>> {
        let Some(object) = self.get("keys", key.0).await? else { return Ok(None) };
        let corrupt = || ErrorKind::Mismatch.error(format!("the key {} is corrupt", key.0.hex()));
        if object.meta.size > LONGEST_RECORD {
            return Err(corrupt());
        }
        let bytes = object.bytes().await.map_err(explain)?;
        let record: KeyRecord = serde_json::from_slice(&bytes).map_err(|_| corrupt())?;
        Ok(Some(KeyRecord { revision: record.revision.as_deref().map(text::printable), ..record }))
    }

    async fn put_key(&self, key: Key, record: &KeyRecord) -> Result<()> {
        let bytes = serde_json::to_vec(record).expect("records have string keys");
        let put = self.objects().await?.put(&self.path("keys", key.0), bytes.into()).await;
        put.map(drop).map_err(explain)
    }

    async fn get(&self, area: &str, name: Digest) -> Result<Option<GetResult>> {
        optional(self.objects().await?.get(&self.path(area, name)).await)
    }

    fn path(&self, area: &str, name: Digest) -> Path {
        self.prefix.parts().chain(["v1", area, &name.hex()].map(Into::into)).collect()
    }

    async fn objects(&self) -> Result<&Arc<dyn ObjectStore>> {
        let Self { url, options, network, objects, .. } = self;
        let connect = objects.get_or_try_init(|| Box::pin(connect::connect(url, options, network)));
        let connected = tokio::time::timeout(options.timeout, connect).await;
        // With no login, every request would fail alike.
        connected.map_err(|_| transport::too_slow(options.timeout))?.map_err(|error| {
            if error.kind() == ErrorKind::Unauthorized {
                ErrorKind::Other.error(error)
            } else {
                error
            }
        })
    }
}

impl fmt::Display for RemoteCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

/// An address that has room for a secret is refused, so that it can be printed.
fn parse(address: &str) -> Option<(Url, Path)> {
    let url = Url::parse(address).ok()?;
    let is_known = match url.scheme() {
        "s3" | "gs" | "az" => url.host_str().is_some_and(|host| url.authority() == host),
        "file" => address.starts_with("file:///"),
        _ => false,
    };
    let prefix = Path::from_url_path(url.path()).ok()?;
    (is_known && url.query().is_none() && url.fragment().is_none()).then_some((url, prefix))
}

fn optional<T>(answer: object_store::Result<T>) -> Result<Option<T>> {
    match answer {
        // S3 and Azure say only in the body that it is the bucket that they lack.
        Err(object_store::Error::NotFound { source, .. })
            if !["NoSuchBucket", "ContainerNotFound"]
                .iter()
                .any(|code| source.to_string().ends_with(code)) =>
        {
            Ok(None)
        }
        answer => answer.map(Some).map_err(explain),
    }
}

/// The host's own error if that is the cause, and otherwise the innermost.
fn explain(error: object_store::Error) -> Error {
    use object_store::Error::{PermissionDenied, Unauthenticated};
    let causes = || iter::successors(Some(&error as &dyn StdError), |&cause| cause.source());
    if let Some(own) = causes().find_map(|cause| cause.downcast_ref::<Error>()) {
        return own.clone();
    }
    let is_denial = matches!(error, PermissionDenied { .. } | Unauthenticated { .. });
    let kind = if is_denial { ErrorKind::Unauthorized } else { ErrorKind::Unavailable };
    let cause = causes().last().expect("it starts with the error itself").to_string();
    kind.error(cause.trim_end_matches([':', ' ']))
}
