//! The evidence and query files of the UAI competitions. They number variables and states from 0.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    fault::{Parsed, fault},
    file::read_text,
    scanner::Scanner,
    uai::{SYNTAX, counted},
};
use crate::{Error, Result, Var, model::Model, runtime::Control};

type Sample = Vec<(Var, u32)>;

/// One list of observations for each sample, and at least one list.
pub fn load_evidence(path: &Path, model: &Model) -> Result<Vec<Sample>> {
    parse_evidence(&read_text(path)?, &path.to_string_lossy(), model.cards())
}

/// The text is one sample, or a count and that many samples. The first reading that uses every
/// token is taken.
pub fn parse_evidence(text: &str, file: &str, cards: &[u32]) -> Result<Vec<Sample>> {
    let read_sample = |scanner: &mut Scanner| read_sample(scanner, cards);
    let single = match whole(text, read_sample) {
        Ok(sample) => return Ok(vec![sample]),
        Err(fault) => fault,
    };
    whole(text, |scanner| counted(scanner, "samples", read_sample)).map_err(|several| {
        let mut tokens = text.split_ascii_whitespace();
        let first = tokens.next().and_then(|token| token.parse::<usize>().ok());
        let pairs_follow = first.map(|count| count.saturating_mul(2)) == Some(tokens.count());
        let alone_on_its_line = text
            .trim_start()
            .lines()
            .next()
            .is_some_and(|line| line.split_ascii_whitespace().count() == 1);
        // Neither layout fits: report on the one that the file more likely meant.
        match pairs_follow || !alone_on_its_line {
            true => single.into_error(file, text),
            false => several.into_error(file, text),
        }
    })
}

/// The variables of a marginal MAP query.
pub fn load_query(path: &Path, model: &Model) -> Result<Vec<Var>> {
    let (text, mut seen) = (read_text(path)?, FxHashSet::default());
    if text.trim().is_empty() {
        return Err(Error::format(path, "the file is empty"));
    }
    let query = whole(&text, |scanner| {
        counted(scanner, "query variables", |scanner| {
            let (at, var) = (
                scanner.at(),
                scanner.index(0..model.cards().len(), "a variable")?,
            );
            match seen.insert(var) {
                true => Ok(var),
                false => Err(fault(at, format!("variable {var} is listed twice"))),
            }
        })
    });
    query.map_err(|fault| fault.into_error(&path.to_string_lossy(), &text))
}

/// Applies `read` to all of the text. No text gives an empty list.
fn whole<T>(text: &str, read: impl FnOnce(&mut Scanner) -> Parsed<Vec<T>>) -> Parsed<Vec<T>> {
    let control = Control::default();
    let mut scanner = Scanner::new(text, &SYNTAX, &control)?;
    let items = scanner
        .peek()
        .map_or(Ok(Vec::new()), |_| read(&mut scanner))?;
    scanner.end("the items that it counts")?;
    Ok(items)
}

fn read_sample(scanner: &mut Scanner, cards: &[u32]) -> Parsed<Sample> {
    let mut seen = FxHashMap::default();
    let pairs = counted(scanner, "observed variables", |scanner| {
        let (at, var) = (scanner.at(), scanner.index(0..cards.len(), "a variable")?);
        let state = scanner.index(
            0..cards[var as usize] as usize,
            format_args!("a state of variable {var}"),
        )?;
        match seen.insert(var, state) {
            None => Ok(Some((var, state))),
            Some(earlier) if earlier == state => Ok(None),
            Some(earlier) => Err(fault(
                at,
                format!("variable {var} is given as both {earlier} and {state}"),
            )),
        }
    })?;
    Ok(pairs.into_iter().flatten().collect())
}
