//! Finds each row's kind, and declares a type when the first row needs it.

use thumbup_backends::deployment::Deployment;
use thumbup_store::{Declaration, Kind, POST, Target, Type};
use thumbup_tools::records::Fault;

use super::Loader;
use crate::import::items::{EMPTY_KIND, KindName};
use crate::import::kinds::{self, Usage};

impl Loader<'_> {
    pub(super) async fn kind(
        &mut self,
        of: &Target,
        name: &KindName,
    ) -> anyhow::Result<Result<Kind, Fault>> {
        let type_name = of.type_name();
        if *name == KindName::Unsaid
            && self.types.usage.get(type_name).is_some_and(Usage::names_kinds)
        {
            return Ok(Err(format!("has no kind, and others have; {EMPTY_KIND}").into()));
        }
        if let Some(mut new) = self.types.declarations.remove(type_name) {
            let surveyed = self.types.stored.get(type_name).cloned();
            self.reload_type(type_name).await?;
            // A back end or another import has declared kinds meanwhile.
            if let Some(now) =
                self.types.stored.get(type_name).filter(|&it| Some(it) != surveyed.as_ref())
            {
                let more = new.kinds.iter().flatten().filter(|it| now.kind(it).is_none());
                new.kinds = Some(now.definition.kinds.iter().chain(more).cloned().collect());
            }
            if let Err(fault) = self.put_type(type_name, new).await? {
                return Ok(Err(fault));
            }
        }
        let known = self.types.stored.get(type_name);
        let kind = known.and_then(|it| kinds::find(it, name));
        Ok(kind.ok_or_else(|| kinds::fault(type_name, known, name).into()))
    }

    /// A type that is declared keeps its rules.
    pub(super) async fn take_type(
        &mut self,
        line: u64,
        (name, new): (String, Declaration),
    ) -> anyhow::Result<()> {
        self.reload_type(&name).await?;
        let known = self.types.stored.get(&name);
        if known.is_some_and(|it| Type::new(&name, &new, known).is_ok_and(|new| new == *it)) {
            return Ok(());
        }
        if known.is_some() && (name != POST || self.deployment.store.is_declared(POST).await?) {
            self.summary.note(&format!("the type {name} has other rules here, and keeps them"));
        } else if let Err(fault) = self.put_type(&name, new).await? {
            self.summary.refuse(line, fault);
        }
        Ok(())
    }

    /// So that what a back end has declared since the start is not overwritten.
    async fn reload_type(&mut self, name: &str) -> anyhow::Result<()> {
        if !self.manner.dry_run {
            let stored = self.deployment.store.types().await?.into_iter();
            self.types
                .stored
                .extend(stored.filter(|it| it.name == name).map(|it| (name.into(), it)));
        }
        Ok(())
    }

    async fn put_type(
        &mut self,
        name: &str,
        new: Declaration,
    ) -> anyhow::Result<Result<(), Fault>> {
        let mut outcome =
            Type::new(name, &new, self.types.stored.get(name)).map_err(|it| it.to_string());
        if outcome.is_ok() && !self.manner.dry_run {
            self.commit().await?;
            let put = async |it: &mut Self| {
                let Deployment { store, setup, .. } = it.deployment;
                store.put_type(&setup.mode, name, &new).await
            };
            outcome = self.with_retries(put).await?.0.map_err(|it| it.to_string());
        }
        let stored = match outcome {
            Ok(stored) => stored,
            Err(cause) => return Ok(Err(format!("cannot be declared: {cause}").into())),
        };
        self.summary.note_declared(name, &stored.definition);
        if self.manner.dry_run {
            self.importer.assume_type(stored.clone());
        }
        self.types.stored.insert(name.into(), stored);
        Ok(Ok(()))
    }
}
