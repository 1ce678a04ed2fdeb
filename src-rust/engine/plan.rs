//! What a query will cost, and the decisions behind it.
//!
//! A stored plan is the magic line, the format version, the decisions and a checksum. It holds no
//! program: that is compiled again on loading, so stored plans do not depend on the kernels.

use std::{io::Read, path::Path, sync::Arc};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{branching::Branching, key::Key};
use crate::{
    Error, Result, Var, allocate::Nesting, dtree::Dtree, formats::write_atomically,
    schedule::Program,
};

const MAGIC: &[u8] = b"rcinfer plan\n";
const VERSION: u32 = 1;
const MOST_BYTES: u64 = 1 << 30;

/// What the searches found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Recipe {
    pub dtree: Arc<Dtree>,
    /// `None` where nothing is conditioned.
    pub nesting: Option<Nesting>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Method {
    /// Runs its own program.
    Program,
    /// Its one part is for the model as simplified under particular evidence values.
    Special,
    /// Its parts give the MPE and the max-marginals.
    TopK,
    /// Each part gives some of the marginals.
    Groups,
    /// Plans each row when it comes to it.
    RowByRow,
    /// Splits a simplified model into cases, and plans each when it comes to it.
    Branching(Branching),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub width: usize,
    /// Multiply-adds.
    pub operations: f64,
    pub peak_bytes: u64,
    /// The part of `peak_bytes` that is not tables or results.
    pub scratch_bytes: u64,
    pub disk_bytes: u64,
    pub seconds: f64,
    /// The model variables that loops fix to save memory, outermost first.
    pub conditioned: Vec<Var>,
    pub(super) key: Key,
    pub(super) structure: u128,
    pub(super) runs: usize,
    /// Runs at the same time, each on its own thread and workspace.
    pub(super) copies: usize,
    pub(super) method: Method,
    pub(super) recipe: Option<Recipe>,
    /// The plans that this one runs, where it has no program of its own.
    pub(super) parts: Vec<Plan>,
    /// Missing from a loaded plan, and from one that is beyond any time limit.
    #[serde(skip)]
    pub(super) program: Option<Arc<Program>>,
}

impl Plan {
    /// A plan with nothing to run.
    pub(super) fn empty(key: Key, structure: u128) -> Self {
        Self {
            width: 0,
            operations: 0.0,
            peak_bytes: 0,
            scratch_bytes: 0,
            disk_bytes: 0,
            seconds: 0.0,
            conditioned: Vec::new(),
            key,
            structure,
            runs: 1,
            copies: 1,
            method: Method::Program,
            recipe: None,
            parts: Vec::new(),
            program: None,
        }
    }

    /// A plan that runs each of `parts` once, one after another.
    pub(super) fn around(key: Key, structure: u128, method: Method, parts: Vec<Self>) -> Self {
        let mut whole = Self {
            method,
            runs: 0,
            ..Self::empty(key, structure)
        };
        for part in &parts {
            whole.width = whole.width.max(part.width);
            whole.operations += part.operations;
            whole.seconds += part.seconds;
            whole.runs += part.runs;
            whole.disk_bytes = whole.disk_bytes.max(part.disk_bytes);
            if part.peak_bytes > whole.peak_bytes {
                (whole.peak_bytes, whole.scratch_bytes) = (part.peak_bytes, part.scratch_bytes);
            }
        }
        Self { parts, ..whole }
    }

    /// Whether it holds for any evidence values.
    pub(super) fn is_general(&self) -> bool {
        !matches!(
            self.method,
            Method::Special | Method::RowByRow | Method::Branching(_)
        )
    }

    /// Instructions and tree nodes, as a measure of the memory that the plan takes.
    pub(super) fn weight(&self) -> usize {
        let own = self.program.as_ref().map_or(0, |program| {
            program.instructions.len() + program.cards.len() / 16
        });
        own + self.parts.iter().map(Self::weight).sum::<usize>()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let head = [MAGIC, &VERSION.to_le_bytes()].concat();
        let mut bytes = postcard::to_extend(self, head).expect("plain data always serialises");
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        bytes
    }

    pub fn from_bytes(bytes: &[u8], file: &str) -> Result<Self> {
        let refusal = |cause: &str| Error::format(file, cause);
        let (version, _) = (bytes
            .strip_prefix(MAGIC)
            .and_then(<[u8]>::split_first_chunk))
        .ok_or_else(|| refusal("this file is not an rcinfer plan"))?;
        let version = u32::from_le_bytes(*version);
        if version != VERSION {
            return Err(refusal(&format!(
                "this plan has format {version}, and this release reads format {VERSION}"
            )));
        }
        let intact = bytes
            .split_last_chunk()
            .filter(|(body, sum)| xxh3_64(body) == u64::from_le_bytes(**sum));
        intact
            .and_then(|(body, _)| postcard::from_bytes(body.get(MAGIC.len() + 4..)?).ok())
            .ok_or_else(|| refusal("this plan is damaged"))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        write_atomically(path, |file| file.write_all(&self.to_bytes()))
    }

    pub fn load(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path).and_then(|mut file| {
            file.by_ref()
                .take(MAGIC.len() as u64)
                .read_to_end(&mut bytes)?;
            file.take(if bytes == MAGIC { MOST_BYTES } else { 0 })
                .read_to_end(&mut bytes)
        });
        read.map_err(Error::io(path))?;
        Self::from_bytes(&bytes, &path.display().to_string())
    }
}
