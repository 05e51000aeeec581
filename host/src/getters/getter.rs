//! One getter, wherever it came from, and the names that the host gives its things.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::OnceCell;

use super::GetterInfo;
use super::builtin::Builtin;
use crate::digest::Digest;
use crate::error::{ErrorKind, Result};
use crate::event::Events;
use crate::limits::Limits;
use crate::net::Grant;
use crate::policy::Policy;
use crate::sandbox::Component;
use crate::task;
use crate::text::Declaration;

pub(crate) struct Getter {
    pub(crate) name: String,
    pub(super) schemes: Vec<String>,
    /// What its manifest says, unless it is built in.
    info: Option<GetterInfo>,
    /// Whether git's `insteadOf` rules apply to its sources.
    pub(crate) follows_git_config: bool,
    /// Whether the keys of an S3 address are kept from it. One that signs for itself needs them.
    pub(crate) sees_no_aws_keys: bool,
    provenance: Provenance,
    limits: Limits,
    loaded: OnceCell<Loaded>,
}

#[derive(Clone)]
enum Provenance {
    Builtin(&'static Builtin),
    /// The user added it, and so has seen what it asks for.
    Added {
        digest: Digest,
        file: PathBuf,
    },
    /// It was only named, as by a project.
    Named {
        digest: Digest,
        trusted: bool,
    },
}

pub(crate) struct Loaded {
    pub(crate) component: Component,
    pub(crate) info: GetterInfo,
}

impl Getter {
    pub(super) fn builtin(builtin: &'static Builtin, limits: Limits) -> Self {
        let (name, follows_git_config) = (builtin.name.into(), builtin.git);
        let schemes = builtin.schemes.iter().map(|&scheme| scheme.into()).collect();
        let (provenance, loaded) = (Provenance::Builtin(builtin), OnceCell::new());
        let sees_no_aws_keys = builtin.name == "s3";
        Self {
            name,
            schemes,
            info: None,
            follows_git_config,
            sees_no_aws_keys,
            provenance,
            limits,
            loaded,
        }
    }

    pub(super) fn added(info: GetterInfo, digest: Digest, file: PathBuf, limits: Limits) -> Self {
        Self::described(info, Provenance::Added { digest, file }, limits)
    }

    fn described(info: GetterInfo, provenance: Provenance, limits: Limits) -> Self {
        let is_trusted = !matches!(provenance, Provenance::Named { trusted: false, .. });
        let follows_git_config = info.wants_git() && is_trusted;
        // One that is not trusted gets neither a signature nor the keys.
        let sees_no_aws_keys = info.credentials.iter().any(|kind| kind == "aws") || !is_trusted;
        let (name, schemes, info) = (info.name.clone(), info.schemes.clone(), Some(info));
        Self {
            name,
            schemes,
            info,
            follows_git_config,
            sees_no_aws_keys,
            provenance,
            limits,
            loaded: OnceCell::new(),
        }
    }

    /// Compiles a component and asks who it is. Unless it is `trusted`, it will get no credentials,
    /// no pipes and no origin beyond its source's.
    /// Policy is asked before any of it is compiled or run.
    pub(crate) async fn from_wasm(
        wasm: Vec<u8>,
        trusted: bool,
        policy: &Policy,
        events: &Events,
    ) -> Result<Self> {
        let (digest, limits) = (Digest::of(&wasm), policy.limits());
        policy.check_getter(&digest.to_string())?;
        let events = events.clone();
        let component = move || Component::load(&wasm, None, limits, &events);
        let loaded = Loaded::new(component, Some(digest)).await?;
        let getter =
            Self::described(loaded.info.clone(), Provenance::Named { digest, trusted }, limits);
        Ok(Self { loaded: loaded.into(), ..getter })
    }

    /// Loads it on first use.
    pub(crate) async fn load(&self, events: &Events) -> Result<&Loaded> {
        let (provenance, limits, events) = (self.provenance.clone(), self.limits, events.clone());
        let component = move || match provenance {
            Provenance::Builtin(it) => Component::load(it.wasm, Some(&it.code), limits, &events),
            Provenance::Added { digest, file } => {
                Component::load(&read_pinned(&file, digest)?, None, limits, &events)
            }
            Provenance::Named { .. } => unreachable!("it is loaded when it is made"),
        };
        let load = || Loaded::new(component, self.digest());
        self.loaded
            .get_or_try_init(load)
            .await
            .map_err(|error| error.context(format_args!("the getter `{}`", self.name)))
    }

    /// What the user agreed to, if they added it.
    pub(crate) fn record(&self) -> Option<&GetterInfo> {
        self.info.as_ref().filter(|_| matches!(self.provenance, Provenance::Added { .. }))
    }

    pub(super) fn declare(&self) -> Arc<Declaration> {
        let public = self.info.as_ref().map_or(&[][..], |info| &info.public_parameters);
        Declaration::new(&self.name, &self.schemes, public)
    }

    pub(crate) fn digest(&self) -> Option<Digest> {
        match self.provenance {
            Provenance::Builtin(_) => None,
            Provenance::Added { digest, .. } | Provenance::Named { digest, .. } => Some(digest),
        }
    }

    /// The digest of its `.wasm` file, built in or not.
    pub(crate) fn file_digest(&self) -> Digest {
        match self.provenance {
            Provenance::Builtin(builtin) => builtin.digest(),
            Provenance::Added { digest, .. } | Provenance::Named { digest, .. } => digest,
        }
    }

    pub(crate) fn is_trusted(&self) -> bool {
        !matches!(self.provenance, Provenance::Named { trusted: false, .. })
    }

    /// How a policy names it.
    pub(crate) fn identity(&self) -> String {
        self.digest().map_or_else(|| self.name.clone(), |digest| digest.to_string())
    }

    /// Hashes one of its strings into its own namespace, so that it can name nothing of another's.
    pub(crate) fn hash(&self, purpose: &str, text: &str) -> Digest {
        let namespace = match self.provenance {
            Provenance::Builtin(builtin) => format!("{}/{}", builtin.name, builtin.format),
            _ => self.identity(),
        };
        Digest::of_parts(&[&namespace, purpose, text])
    }

    /// The store's directory for its state directories.
    pub(crate) fn state_area(&self) -> &str {
        if self.digest().is_some() { "plugins" } else { &self.name }
    }
}

impl Loaded {
    async fn new(
        load: impl FnOnce() -> Result<Component> + Send + 'static,
        digest: Option<Digest>,
    ) -> Result<Self> {
        let component = task::blocking(|_| tracing::info_span!("load").in_scope(load)).await?;
        let info = GetterInfo::new(component.describe().await?, digest)?;
        Ok(Self { component, info })
    }

    pub(crate) fn grant(&self, trusted: bool) -> Result<Arc<Grant>> {
        let asked = self.info.grant()?;
        Ok(Arc::new(match trusted {
            true => asked,
            false => Grant {
                origins: Vec::new(),
                services: Vec::new(),
                credentials: Vec::new(),
                trusted,
                ..asked
            },
        }))
    }
}

fn read_pinned(file: &std::path::Path, digest: Digest) -> Result<Vec<u8>> {
    let wasm = fs_err::read(file)?;
    if Digest::of(&wasm) != digest {
        let error =
            ErrorKind::Mismatch.error(format!("{} has changed since it was added", file.display()));
        return Err(error.with_help("add it again with `cas plugin add`"));
    }
    Ok(wasm)
}
