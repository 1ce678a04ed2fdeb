//! Model and evidence files.
//!
//! A reader gives the whole model or an error with the line and the cause: it never drops a node.
//! It opens no other file, and its time and memory follow the size of the text and of the tables
//! declared there, both of which are limited. Only Netica's `@imposs` rows cost a query, to check
//! them. A writer keeps every bit of every entry.
//!
//! A Bayesian network keeps the text that it was read from, and a save to that format only edits it.
//! Influence diagrams and dynamic networks are Bayesian networks with [`Role`]s.

mod assembly;
mod attributes;
mod bif;
mod captions;
mod dimacs;
mod dne;
mod draft;
mod dsc;
mod evidence;
mod fault;
mod file;
mod identifiers;
mod jottings;
mod levels;
mod net;
mod openpsa;
mod outline;
mod padding;
mod revision;
mod roles;
mod rows;
mod saving;
mod scanner;
mod uai;
mod xdsl;
mod xml;
mod xmlbif;

use std::{path::Path, str::FromStr, sync::Arc};

use encoding_rs::{Encoding, UTF_8};

pub use draft::{remove_stale_drafts, write_atomically};
pub use evidence::{load_evidence, load_query, parse_evidence};
pub use file::{read_bytes, read_text};
use jottings::{Jottings, Source};
pub use roles::{Kind, Role};
pub use saving::{save, save_as, write, write_as};

use self::fault::Parsed;
use crate::{
    base::{Error, Result, Var},
    model::{Edit, Model, Notes, Trigger},
    runtime::Control,
};

/// The most states and parents in a file, and the longest list that a UAI file may count.
const MAX_NAMES: usize = 1 << 25;
/// The deepest that parentheses, braces or XML elements may nest.
const MAX_NESTING: usize = 1000;

const ENCODING_ADVICE: &str =
    "save the file as UTF-8, or name its encoding with encoding= (--encoding)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Bif,
    XmlBif,
    Net,
    Xdsl,
    Dsc,
    Dne,
    Uai,
    /// Only read. [`Self::XmlBif`] reads these files too, by their root element.
    OpenPsa,
    /// Only read.
    Dimacs,
}

/// By its name, or by any of its extensions.
impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match &*name.trim_start_matches('.').to_lowercase() {
            "bif" => Ok(Self::Bif),
            "xmlbif" | "bifxml" | "xml" | "xml03" | "xbif" => Ok(Self::XmlBif),
            "net" | "oobn" | "hugin" => Ok(Self::Net),
            "xdsl" => Ok(Self::Xdsl),
            "dsc" => Ok(Self::Dsc),
            "dne" | "dnet" => Ok(Self::Dne),
            "uai" => Ok(Self::Uai),
            "openpsa" | "open-psa" | "opsa" => Ok(Self::OpenPsa),
            "dimacs" | "cnf" => Ok(Self::Dimacs),
            _ => Err(Error::Argument(format!(
                "'{name}' is not a known format: give one of bif, xmlbif, net, xdsl, dsc, dne, uai, \
                 openpsa, dimacs as the format"
            ))),
        }
    }
}

impl Format {
    /// By the extension, after any `.gz`.
    pub fn of(path: &Path) -> Result<Self> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = name.to_lowercase();
        let name = name.strip_suffix(".gz").unwrap_or(&name);
        let extension = name.rsplit('.').next().unwrap_or_default();
        Self::from_str(extension).map_err(|error| Error::format(path, error))
    }
}

/// What the tables of a Bayesian network's file are taken to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tables {
    /// CPTs, whose rows must sum to within 0.01 of 1.
    #[default]
    Conditional,
    /// CPTs, once each row is divided by its sum.
    Weights,
    /// The factors of a Markov network, used as written.
    Factors,
}

/// How to read a model file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reading {
    pub tables: Tables,
    /// Overrides UTF-8 and an XML declaration, but not a byte order mark.
    pub encoding: Option<&'static Encoding>,
    /// In hours, for the `<system-mission-time>` of a fault tree, by default a year. Other files
    /// refuse it.
    pub mission_time: Option<f64>,
}

/// Gives the prior joint of some variables, by inference.
pub type Joint<'a> = &'a dyn Fn(&Arc<Model>, &[Var]) -> Result<Vec<f64>>;

/// Reads the contents of a file. `file` is its name in messages.
pub fn parse(
    bytes: &[u8],
    file: &str,
    format: Format,
    reading: Reading,
    joint: Joint,
    control: &Control,
) -> Result<Model> {
    parse_as(bytes, file, format, Kind::Network, reading, joint, control).map(|(model, _)| model)
}

/// [`parse`], for any kind. There are no roles for a plain network, or from a format without them.
pub fn parse_as(
    bytes: &[u8],
    file: &str,
    format: Format,
    kind: Kind,
    reading: Reading,
    joint: Joint,
    control: &Control,
) -> Result<(Model, Vec<Role>)> {
    let (tables, encoding) = (reading.tables, reading.encoding);
    let encoding = match (encoding, format) {
        (None, Format::XmlBif | Format::Xdsl | Format::OpenPsa) => {
            xml::declared_encoding(bytes).map_err(|fault| fault.into_error(file, ""))?
        }
        _ => encoding.unwrap_or(UTF_8),
    };
    let text = file::decode(bytes, encoding)?;
    let noted = |(model, jottings)| (model, Some(jottings));
    let bare = |model| (model, None);
    let outcome = match format {
        _ if text.bytes().take(4).any(|byte| byte == 0) => Err(format!(
            "the file is binary, or UTF-16 with no byte order mark: {ENCODING_ADVICE}"
        )
        .into()),
        _ if text.trim().is_empty() => Err("the file is empty".into()),
        Format::Bif => bif::read(&text, tables, control).map(noted),
        Format::XmlBif => xmlbif::read(&text, kind, reading, control),
        Format::Net => net::read(&text, kind, tables, control).map(noted),
        Format::Xdsl => xdsl::read(&text, kind, tables, control).map(noted),
        Format::Dsc => dsc::read(&text, tables, control).map(noted),
        Format::Dne => dne::read(&text, kind, tables, encoding, joint, control).map(noted),
        Format::Uai => uai::read(&text, tables, control).map(bare),
        Format::OpenPsa => openpsa::read(&text, reading, control).map(bare),
        Format::Dimacs => dimacs::read(&text, tables, control).map(bare),
    };
    control.check()?;
    let (model, jottings) = outcome.map_err(|fault| fault.into_error(file, &text))?;
    let is_fault_tree = matches!(format, Format::OpenPsa | Format::XmlBif) && jottings.is_none();
    if reading.mission_time.is_some() && !is_fault_tree {
        return Err(Error::Argument(format!(
            "mission_time (--mission-time) is only for Open-PSA fault trees, and {file} is not one"
        )));
    }
    let Some(mut jottings) = jottings else {
        return Ok((model, Vec::new()));
    };
    let roles = std::mem::take(&mut jottings.roles);
    let notes = match kind {
        Kind::Network => notes(jottings, Source::new(format, bytes, &text, encoding), bytes),
        _ => jottings.into_notes(None),
    };
    let notes = notes.map_err(|fault| fault.into_error(file, &text))?;
    Ok((model.with_notes(notes), roles))
}

/// A saved file must load without options, so an encoding that had to be named becomes UTF-8.
fn notes(mut jottings: Jottings, mut source: Source, bytes: &[u8]) -> Parsed<Notes> {
    let is_xml = matches!(source.format, Format::XmlBif | Format::Xdsl);
    let evident = match is_xml {
        true => xml::declared_encoding(bytes).ok(),
        false => Some(UTF_8),
    };
    if !source.has_mark && evident != Some(source.encoding) {
        source.encoding = UTF_8;
        let declaration = xml::declaration_length(source.text);
        if is_xml && declaration > 0 {
            jottings.slot(0..declaration, 0, Trigger::Always, Edit::Declaration)?;
        } else if source.format == Format::Dne && dne::has_escaped_bytes(source.text) {
            return jottings.into_notes(None);
        }
    }
    jottings.into_notes(Some(source))
}
