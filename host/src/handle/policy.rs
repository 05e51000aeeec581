//! Commands on the policy.

use super::Cas;
use crate::error::Result;
use crate::project::Project;
use crate::resolve::{Candidate, Freshness, Ruling, Scope};
use crate::rule::Rule;
use crate::source::Source;

impl Cas {
    /// The rules in force: those of each policy file, the machine's first, and then the limits.
    pub fn rules(&self) -> Vec<Rule> {
        self.0.policy.rules()
    }

    /// What the policy would say to a fetch of `source`. No connection is made, so the sources that
    /// it leads to are not seen, nor the addresses that its host has.
    pub async fn judge(&self, source: &Source) -> Result<Ruling> {
        let candidate = Candidate::new(source.clone());
        self.resolver(Freshness::Normal, Scope::default()).await?.rule_on(candidate).await
    }

    /// [`Cas::judge`] for every source in a project's lock file, nested ones included, and for those
    /// targets and module calls that are not locked yet.
    pub async fn judge_project(&self, project: &Project) -> Result<Vec<Ruling>> {
        let resolver = self.resolver(Freshness::Normal, Scope::default()).await?;
        let mut rulings = Vec::new();
        for candidate in project.candidates(&self.on_store_alone(project).await?).await? {
            rulings.push(resolver.rule_on(candidate).await?);
        }
        Ok(rulings)
    }
}
