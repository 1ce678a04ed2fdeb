//! Chooses the writer for a format, and saves a whole file or nothing.

use std::{
    io::{self, BufWriter, Write},
    path::Path,
};

use flate2::{Compression, write::GzEncoder};

use super::{
    Format, Role, bif, dne, dsc, net, outline, revision, uai, write_atomically, xdsl, xmlbif,
};
use crate::{
    base::{Error, Result},
    model::{Factor, MAX_ENTRIES, Model, Values, count_entries},
    runtime::Control,
};

/// What the format cannot hold is an error of the kind `InvalidData`.
pub fn write(model: &Model, format: Format, out: &mut dyn Write) -> io::Result<()> {
    write_as(model, &[], format, out)
}

/// [`write()`], with a role for each variable.
pub fn write_as(
    model: &Model,
    roles: &[Role],
    format: Format,
    out: &mut dyn Write,
) -> io::Result<()> {
    check_rules_fit(model)?;
    if roles.is_empty() && revision::write(model, format, out)? {
        return Ok(());
    }
    match format {
        Format::Xdsl => xdsl::write(model, roles, out),
        _ if roles.contains(&Role::Temporal) => Err(outline::refusal(
            "only XDSL holds a dynamic network: save it as that, or unroll it first",
        )),
        Format::XmlBif => xmlbif::write(model, roles, out),
        Format::Net => net::write(model, roles, out),
        Format::Dne => dne::write(model, roles, out),
        _ if !roles.iter().all(Role::has_distribution) => Err(outline::refusal(
            "only XDSL, NET, DNE and XMLBIF hold an influence diagram: choose one of them",
        )),
        Format::Bif => bif::write(model, out),
        Format::Dsc => dsc::write(model, out),
        Format::Uai => uai::write(model, out),
        Format::OpenPsa | Format::Dimacs => Err(outline::refusal(
            "Open-PSA and DIMACS files are read, but not written: choose another format",
        )),
    }
}

/// Gates, sums and clauses are saved as tables. If those are too large for a file that could be
/// read again, this says so before any is written.
fn check_rules_fit(model: &Model) -> io::Result<()> {
    let is_rule = |f: &&Factor| !matches!(f.values, Values::Dense(_) | Values::NoisyMax(_));
    let (rules, mut entries) = (model.factors().iter().filter(is_rule), 0);
    let fits = |rule: &Factor| count_entries(&mut entries, model.cards(), &rule.scope).is_some();
    let widest = rules.clone().max_by_key(|rule| rule.scope.len());
    let Some(widest) = widest.filter(|_| !rules.clone().all(fits)) else {
        return Ok(());
    };
    let what = match (model.is_bayesian(), widest.scope.split_last()) {
        (true, Some((&child, parents))) => {
            format!("{} has {} parents", model.quoted(child), parents.len())
        }
        _ => format!("a clause has {} variables", widest.scope.len()),
    };
    Err(outline::refusal(format!(
        "{what}, and writing out the tables would pass the limit of {MAX_ENTRIES} entries: \
         pickle the model instead"
    )))
}

/// Writes the whole file or nothing. A name that ends in `.gz` is compressed.
pub fn save(model: &Model, path: &Path, format: Option<Format>, control: &Control) -> Result<()> {
    save_as(model, &[], path, format, control)
}

/// [`save`], with a role for each variable.
pub fn save_as(
    model: &Model,
    roles: &[Role],
    path: &Path,
    format: Option<Format>,
    control: &Control,
) -> Result<()> {
    let format = format.map_or_else(|| Format::of(path), Ok)?;
    let write_to = |out: &mut dyn Write| {
        let mut out = BufWriter::new(Interruptible { out, control });
        write_as(model, roles, format, &mut out)?;
        out.flush()
    };
    let extension = path.extension().unwrap_or_default();
    let outcome = write_atomically(path, |out| {
        if extension.eq_ignore_ascii_case("gz") {
            let mut out = GzEncoder::new(out, Compression::default());
            write_to(&mut out)?;
            out.try_finish()
        } else {
            write_to(out)
        }
    });
    outcome.map_err(|error| match (control.check(), error) {
        (Err(interrupted), _) => interrupted,
        (_, Error::Io { source, .. }) if source.kind() == io::ErrorKind::InvalidData => {
            Error::format(path, source)
        }
        (_, error) => error,
    })
}

struct Interruptible<'a> {
    out: &'a mut dyn Write,
    control: &'a Control<'a>,
}

impl Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.control.check().map_err(io::Error::other)?;
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}
