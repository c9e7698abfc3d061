//! Lets an import or a migration know whether hosts are running.

use crate::error::Result;
use crate::store::Store;

impl Store {
    /// A host calls this every second, since on a server it lasts only as long as a connection.
    pub async fn announce_host(&self) -> Result<()> {
        self.engine().announce_host();
        if let Some((announce, _)) = self.engine().dialect().bulk.presence {
            self.reader().await?.execute(announce).await?;
        }
        Ok(())
    }

    /// It may miss them for up to a second.
    pub async fn has_hosts(&self) -> Result<bool> {
        match self.engine().dialect().bulk.presence {
            Some((_, ask)) => Ok(self.reader().await?.rows(ask).await?[0].integer(0)? == 1),
            None => Ok(self.engine().has_hosts()),
        }
    }
}
