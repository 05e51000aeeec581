//! `cas policy check`: what policy would say to a fetch, found with no network.

use serde::Serialize;

use super::Resolver;
use super::admit::{Route, Server};
use super::bound::Admitted;
use crate::digest::Digest;
use crate::error::{Error, Result};
use crate::policy::Switch;
use crate::rule::Rule;
use crate::source::Source;
use crate::text;

/// What the policy says of one source.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Ruling {
    /// The address, without its secrets.
    pub source: String,
    /// The target or getter of a project that it belongs to; `None` for a module call.
    pub dest: Option<String>,
    /// Where it would be fetched from, after mirrors and git's `insteadOf`.
    pub url: String,
    /// Whether it passes every rule that can be judged with no network.
    pub allowed: bool,
    /// The rule that denies it, or else the entry that allows it in each `sources.allow`.
    pub rules: Vec<Rule>,
    /// The error that a fetch would give, if it is denied.
    pub reason: Option<String>,
    /// What would allow it, if it is denied.
    pub help: Option<String>,
}

/// A source to judge.
pub(crate) struct Candidate {
    pub(crate) source: Source,
    pub(crate) dest: Option<String>,
    /// Whether a lock file or a project file has a digest for it.
    pub(crate) is_locked: bool,
    pub(crate) keeps_escaping_links: bool,
    /// The project's own getter that it holds, or that may serve it. That is not loaded for this.
    pub(crate) project_getter: Option<Digest>,
}

impl Candidate {
    /// One that belongs to no project.
    pub(crate) fn new(source: Source) -> Self {
        Self {
            source,
            dest: None,
            is_locked: false,
            keeps_escaping_links: false,
            project_getter: None,
        }
    }
}

impl Resolver {
    /// An error means that the source cannot be judged, as when it has no getter.
    pub(crate) async fn rule_on(&self, candidate: Candidate) -> Result<Ruling> {
        let in_context = |error: Error| error.context(&candidate.source);
        let route = self.gate.route(&candidate.source).map_err(in_context)?;
        let (rules, denial) = match self.try_out(&candidate, &route).await {
            Ok(()) => (self.setup.policy.allowing(route.source.url()), None),
            Err(error) => match error.rule() {
                Some(rule) => (vec![rule.clone()], Some(error)),
                None => return Err(in_context(error)),
            },
        };
        Ok(Ruling {
            source: candidate.source.to_string(),
            dest: candidate.dest,
            url: text::clean(&route.source.location()),
            allowed: denial.is_none(),
            rules,
            reason: denial.as_ref().map(ToString::to_string),
            help: denial.and_then(|denial| denial.help().map(Into::into)),
        })
    }

    /// The checks of a fetch, in their order.
    async fn try_out(&self, candidate: &Candidate, route: &Route) -> Result<()> {
        let setup = self.setup.clone();
        if let Some(digest) = candidate.project_getter {
            setup.policy.check_getter(&digest.to_string())?;
        }
        if candidate.keeps_escaping_links {
            setup.policy.check_switch(Switch::AllowEscapingLinks)?;
        }
        if let Server::Missing(error) = &route.server
            && !candidate.is_locked
            && candidate.project_getter.is_none()
        {
            return Err(error.clone());
        }
        self.gate.judge(route)?;
        if matches!(route.server, Server::Directory(_)) {
            self.judge_local_part(&route.source)?;
        }
        // Only the getter can tell whether an address pins itself.
        if let Server::Getter(getter) = &route.server
            && !candidate.is_locked
            && setup.policy.requires_pins()
        {
            let (source, getter) = (route.source.clone(), getter.clone());
            let bound = Admitted { source, getter, setup: setup.clone() }.bind(true).await?;
            bound.check_pin(self.gate.purpose)?;
        }
        match setup.settings.is_offline() {
            true => Ok(()),
            false => setup.network.foresee(&route.source),
        }
    }
}
