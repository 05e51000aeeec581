//! Lending the storage clients the credentials that sources use.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use object_store::CredentialProvider;
use object_store::aws::AwsCredential;
use object_store::gcp::GcpCredential;

use crate::error::{Error, ErrorKind, Result};
use crate::net::{Lookup, Session};

/// Credentials that were found by one [`Lookup`], and are renewed by it.
pub(super) struct Found<C> {
    session: Session,
    lookup: Lookup,
    kind: std::marker::PhantomData<C>,
}

/// One provider's credential.
#[async_trait]
pub(super) trait Credential: Sized + Send + Sync + 'static {
    async fn look_up(session: &Session, lookup: Lookup) -> Result<Option<Self>>;
}

#[async_trait]
impl Credential for AwsCredential {
    async fn look_up(session: &Session, lookup: Lookup) -> Result<Option<Self>> {
        Ok(session.aws_credential(lookup, None).await?.map(|found| Self {
            key_id: found.access_key_id,
            secret_key: found.secret_access_key,
            token: found.session_token,
        }))
    }
}

#[async_trait]
impl Credential for GcpCredential {
    async fn look_up(session: &Session, lookup: Lookup) -> Result<Option<Self>> {
        Ok(session.google_token(lookup).await?.map(|found| Self { bearer: found.access_token }))
    }
}

impl<C: Credential> Found<C> {
    /// From the first of `lookups` that has any.
    pub(super) async fn first(session: &Session, lookups: &[Lookup]) -> Result<Option<Arc<Self>>> {
        for &lookup in lookups {
            if C::look_up(session, lookup).await?.is_some() {
                let (session, kind) = (session.clone(), std::marker::PhantomData);
                return Ok(Some(Arc::new(Self { session, lookup, kind })));
            }
        }
        Ok(None)
    }
}

#[async_trait]
impl<C: Credential> CredentialProvider for Found<C> {
    type Credential = C;

    async fn get_credential(&self) -> object_store::Result<Arc<C>> {
        let gone = || ErrorKind::Unauthorized.error("its credentials are no longer there");
        let found = C::look_up(&self.session, self.lookup).await.and_then(|it| it.ok_or_else(gone));
        let wrap = |error: Error| object_store::Error::Generic { store: "", source: error.into() };
        found.map(Arc::new).map_err(wrap)
    }
}

impl<C> fmt::Debug for Found<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Found").finish_non_exhaustive()
    }
}
