//! The lines of one run of a script, as one call.

use std::collections::BTreeMap;

use thumbup_redis::{Command, Use};

use super::call::Call;

/// A script with more keys than fit is counted in parts.
const MAX_SCRIPT_BYTES: usize = 1 << 20;

/// Joins the lines of each script into one call.
#[derive(Default)]
pub(crate) struct Scripts {
    running: Option<Run>,
}

struct Run {
    /// The database, the client and the command: of the script's own line, once that has come.
    head: [Vec<u8>; 3],
    has_own_line: bool,
    times: (i64, i64),
    /// The most that it has done to each.
    keys: BTreeMap<Vec<u8>, Use>,
    bytes: usize,
}

impl Scripts {
    /// Gives `each` the calls that are complete with this line.
    pub(crate) fn add(&mut self, call: &Call, each: &mut impl FnMut(&Call)) {
        let is_script = call.command.is_some_and(Command::is_script);
        if call.is_from_script() {
            if self.running.as_ref().is_some_and(|run| run.bytes > MAX_SCRIPT_BYTES) {
                self.end(each);
            }
            return self.running.get_or_insert_with(|| Run::new(call)).add(call);
        }
        // Redis 6.2 shows a script after its calls.
        let comes_last = is_script
            && self.running.as_ref().is_some_and(|run| {
                !run.has_own_line && call.keys.iter().any(|(key, _)| run.keys.contains_key(&**key))
            });
        if !comes_last {
            self.end(each);
        }
        if !is_script {
            return each(call);
        }
        let run = self.running.get_or_insert_with(|| Run::new(call));
        (run.head, run.has_own_line) = (Run::new(call).head, true);
        run.add(call);
        if comes_last {
            self.end(each);
        }
    }

    /// The client whose script is running.
    pub(crate) fn client(&self) -> Option<&[u8]> {
        self.running.as_ref().map(|run| &*run.head[1])
    }

    /// Call it at the end too: only the next line tells that a script is over.
    pub(crate) fn end(&mut self, each: &mut impl FnMut(&Call)) {
        let Some(Run { head: [database, client, name], times, keys, .. }) = &self.running.take()
        else {
            return;
        };
        each(&Call {
            unix_us: times.0,
            database,
            client,
            arguments: [&**name].into_iter().collect(),
            command: Command::named(name),
            keys: keys.iter().map(|(key, kind)| (key.into(), *kind)).collect(),
            took_us: Some(times.1.saturating_sub(times.0)),
        });
    }
}

impl Run {
    fn new(call: &Call) -> Self {
        let name = if call.is_from_script() { b"EVAL" } else { call.arguments[0] };
        let (head, times) =
            ([call.database, call.client, name].map(Vec::from), (call.unix_us, call.unix_us));
        Self { head, has_own_line: false, times, keys: BTreeMap::new(), bytes: 0 }
    }

    fn add(&mut self, call: &Call) {
        self.times.1 = call.unix_us;
        for (key, kind) in &call.keys {
            if let Some(most) = self.keys.get_mut(&**key) {
                *most = (*kind).max(*most);
            } else {
                self.bytes += key.len() + size_of::<(Vec<u8>, Use)>();
                self.keys.insert(key.to_vec(), *kind);
            }
        }
    }
}
