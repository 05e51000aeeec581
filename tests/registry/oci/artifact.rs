//! Manifests and blobs, laid out as OpenTofu and ORAS push them.

use std::process::Command;

use cas_testkit::{Snapshot, stdout_of};
use serde_json::{Value, json};

use crate::packed_module;

pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const MODULE: &str = "application/vnd.opentofu.modulepkg";
pub const TAR_GZ: &str = "application/vnd.oci.image.layer.v1.tar+gzip";

/// `algorithm:hex`, by coreutils.
pub fn digest(algorithm: &str, bytes: &[u8]) -> String {
    let line = stdout_of(&mut Command::new(format!("{algorithm}sum")), bytes);
    format!("{algorithm}:{}", String::from_utf8(line).unwrap().trim_end_matches([' ', '-', '\n']))
}

#[derive(Clone)]
pub struct Artifact {
    pub manifest: Value,
    /// Each digest and its content, the configuration's first.
    pub blobs: Vec<(String, Vec<u8>)>,
}

impl Artifact {
    pub fn new(kind: &str) -> Self {
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "artifactType": kind, "layers": []});
        let mut artifact = Self { manifest, blobs: Vec::new() };
        artifact.manifest["config"] = artifact.add("application/vnd.oci.empty.v1+json", b"{}");
        artifact
    }

    /// What `oras push` makes when it is given no type.
    pub fn plain() -> Self {
        Self::new("application/vnd.unknown.artifact.v1")
    }

    /// A module package marked with `version`, and its tree.
    pub fn module(version: &str) -> (Self, Snapshot) {
        let (zip, tree) = packed_module(version, "zip");
        let title = json!({"org.opencontainers.image.title": "module.zip"});
        (Self::new(MODULE).layer("archive/zip", &zip, title), tree)
    }

    pub fn layer(mut self, media_type: &str, content: &[u8], annotations: Value) -> Self {
        let mut descriptor = self.add(media_type, content);
        descriptor["annotations"] = annotations;
        self.manifest["layers"].as_array_mut().unwrap().push(descriptor);
        self
    }

    /// ORAS calls a file a tar layer, though it is none.
    pub fn file(self, title: &str, content: impl AsRef<[u8]>) -> Self {
        let annotations = json!({"org.opencontainers.image.title": title});
        self.layer("application/vnd.oci.image.layer.v1.tar", content.as_ref(), annotations)
    }

    pub fn directory(self, title: &str, tarball: &[u8]) -> Self {
        let annotations =
            json!({"org.opencontainers.image.title": title, "io.deis.oras.content.unpack": "true"});
        self.layer(TAR_GZ, tarball, annotations)
    }

    /// Sets the field of the manifest at a JSON pointer.
    pub fn with(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        *self.manifest.pointer_mut(pointer).unwrap() = value.into();
        self
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.manifest.to_string().into()
    }

    pub fn digest(&self) -> String {
        digest("sha256", &self.bytes())
    }

    fn add(&mut self, media_type: &str, content: &[u8]) -> Value {
        let digest = digest("sha256", content);
        self.blobs.push((digest.clone(), content.into()));
        json!({"mediaType": media_type, "digest": digest, "size": content.len()})
    }
}
