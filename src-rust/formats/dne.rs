//! Netica's DNET-1 format.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use super::{
    Tables,
    attributes::{flattened, intervals, numbered, read_attributes, words},
    fault::{Parsed, fault},
    network::{Network, unsupported},
    outline::{Outline, identifier, string},
    scanner::{Scanner, Syntax, Word},
};
use crate::{
    model::{MAX_STATES, Model},
    runtime::Control,
};

const SYNTAX: Syntax = Syntax::new("{}(),;=", "//");
const KEYS: [&str; 10] = [
    "kind",
    "discrete",
    "delays",
    "states",
    "statetitles",
    "levels",
    "numstates",
    "parents",
    "probs",
    "functable",
];

type Attributes<'a> = [Option<Scanner<'a>>; KEYS.len()];

pub(super) fn read(text: &str, tables: Tables, control: &Control) -> Parsed<Model> {
    let nodes = read_nodes(Scanner::new(text, &SYNTAX, control)?)?;
    let mut network = Network::default();
    for (name, attributes) in &nodes {
        network.declare(name.clone(), states(name, attributes)?)?;
    }
    for (name, [.., parents, probs, functable]) in nodes {
        let parents = words(parents, "a parent")?;
        if let Some(probs) = probs {
            let scope = network.scope(&parents, &name)?;
            let cards = Vec::from_iter(scope.iter().map(|&var| network.card(var)));
            let table = completed(flattened(probs, Scanner::number)?, &cards);
            network.define_table(&name, &parents, table)?;
        } else if functable.is_some() {
            network.define_function(
                &name,
                &parents,
                &words(functable, "a state")?,
                |network, var, state| {
                    let position = state
                        .text
                        .strip_prefix('#')
                        .and_then(|digits| digits.parse().ok());
                    let position = position.filter(|&position| position < network.card(var));
                    position.map_or_else(|| network.state(var, state), Ok)
                },
            )?;
        }
    }
    network.finish(tables)
}

/// Early versions of Netica leave out the last state's column. `cards` ends with the child's.
fn completed(table: Vec<f64>, cards: &[usize]) -> Vec<f64> {
    let (parents, given) = (&cards[..cards.len() - 1], cards[cards.len() - 1] - 1);
    let short_size = parents
        .iter()
        .try_fold(given, |size, &card| size.checked_mul(card));
    if given == 0 || short_size != Some(table.len()) {
        return table;
    }
    let rest = |row: &[f64]| (1.0 - row.iter().sum::<f64>()).max(0.0);
    let rows = table.chunks_exact(given);
    rows.flat_map(|row| row.iter().copied().chain([rest(row)]))
        .collect()
}

fn read_nodes(mut scanner: Scanner<'_>) -> Parsed<Vec<(Word<'_>, Attributes<'_>)>> {
    let (mut nodes, mut classes) = (Vec::new(), FxHashMap::<_, Attributes>::default());
    scanner.keyword("bnet")?;
    scanner.skip_past(b'{')?;
    while !scanner.eat(b'}')? {
        let keyword = scanner.word("a node, an attribute or '}'")?;
        let is_class = keyword.is("define") && scanner.word("what is defined")?.is("node");
        if !is_class && !keyword.is("node") {
            skip_statement(&mut scanner, &keyword)?;
            continue;
        }
        let name = scanner.word("a node's name")?;
        let bases = if scanner.eat(b'(')? {
            scanner.words(b')', "a class")?
        } else {
            Vec::new()
        };
        let mut attributes = read_attributes(&mut scanner, KEYS)?;
        scanner.eat(b';')?;
        for base in bases {
            let undefined = || fault(base.at, format!("class {} is not defined", base.shown()));
            let inherited = classes.get(&base.text).ok_or_else(undefined)?;
            attributes = std::array::from_fn(|key| attributes[key].or(inherited[key]));
        }
        if is_class {
            classes.insert(name.text, attributes);
        } else {
            nodes.push((name, attributes));
        }
    }
    scanner.eat(b';')?;
    scanner.end("the network")?;
    Ok(nodes)
}

/// A misspelt `node`, or a missing semicolon before one, must not hide a node from the reader.
fn skip_statement(scanner: &mut Scanner, keyword: &Word) -> Parsed<()> {
    scanner.inspect_past(b';', |&(mut token)| {
        let letter = token.peek().is_some_and(|byte| byte.is_ascii_alphabetic());
        let key = letter.then(|| token.word("a word")).transpose()?;
        if key.is_some_and(|key| key.is("probs") || key.is("functable")) && token.eat(b'=')? {
            let cause = format!(
                "{} runs into a node's table: it needs a ';', or should be 'node'",
                keyword.shown()
            );
            return Err(fault(keyword.at, cause));
        }
        Ok(())
    })
}

fn states<'a>(name: &Word<'a>, attributes: &Attributes<'a>) -> Parsed<Vec<Word<'a>>> {
    let [
        kind,
        discrete,
        delays,
        states,
        titles,
        levels,
        count,
        _,
        probs,
        _,
    ] = *attributes;
    let first_word =
        |value: Option<Scanner<'a>>| value.map(|mut value| value.word("a value")).transpose();
    if let Some(kind) = first_word(kind)?.filter(|kind| !kind.is("nature")) {
        return Err(unsupported(name, &format!("of kind {}", kind.shown())));
    }
    if words(delays, "a delay")?.iter().any(|delay| !delay.is("0")) {
        return Err(unsupported(name, "temporal"));
    }
    let continuous = first_word(discrete)?.is_some_and(|discrete| discrete.is("false"));
    if continuous && probs.is_none() {
        return Err(unsupported(name, "continuous, with no table"));
    }
    Ok(match (states.or(titles), levels, count) {
        (None, Some(_), _) if continuous => intervals(&words(levels, "a level")?, "to"),
        (None, Some(_), _) => words(levels, "a level")?,
        (None, None, Some(mut count)) => {
            // Each state takes room in the table, so a short file cannot ask for millions.
            let most = MAX_STATES.min(count.text_length());
            numbered(
                count.index(1..most + 1, "a number of states")? as usize,
                name.at,
            )
        }
        (names, ..) => words(names, "a state")?,
    })
}

pub(super) fn write(model: &Model, out: &mut dyn Write) -> io::Result<()> {
    let outline = Outline::new(model, "DNE", identifier, |state| Ok(state.into()))?;
    writeln!(out, "// ~->[DNET-1]->~\n\nbnet network {{")?;
    for (family, (name, states)) in outline.families().zip(outline.variables()) {
        writeln!(
            out,
            "node {name} {{\n  kind = NATURE;\n  discrete = TRUE;\n  chance = CHANCE;"
        )?;
        // Netica's state names are identifiers, but it needs none, and titles are free text.
        if states.iter().all(|state| identifier(state).is_ok()) {
            writeln!(out, "  states = ({});", states.join(", "))?;
        } else {
            let titles = Vec::from_iter(states.iter().map(|state| string(state))).join(", ");
            writeln!(
                out,
                "  numstates = {};\n  statetitles = ({titles});",
                states.len()
            )?;
        }
        write!(
            out,
            "  parents = ({});\n  probs =",
            family.parents().join(", ")
        )?;
        family.write_nested(out, ",")?;
        writeln!(out, ";\n  }};")?;
    }
    writeln!(out, "}};")
}
