//! What every target for a model format checks.

use rcinfer::{
    Control, Error, Factor, Format, Model, Reading, Values,
    testing::{Kind, Role, parse, parse_as, table_size, write, write_as},
};

/// A `default` row can stand for a huge table, and writing that out would only slow the search.
const MOST_ENTRIES_WRITTEN: usize = 10_000;

/// Any bytes are read or refused, and what is read comes back the same from its own format. Fault
/// trees and formulas have no writer, so their tables go through UAI.
pub fn read_and_write(bytes: &[u8], format: Format) {
    let read = |bytes: &[u8], format| {
        parse(
            bytes,
            "fuzz",
            format,
            Reading::default(),
            &Control::default(),
        )
    };
    with_roles(bytes, format, Kind::Diagram);
    with_roles(bytes, format, Kind::Dynamic);
    let (Ok(model), mut written) = (read(bytes, format), Vec::new()) else {
        return;
    };
    if !is_small(&model) {
        return;
    }
    // The reader of XMLBIF takes fault trees too.
    let is_gate = |factor: &Factor| matches!(factor.values, Values::Gate(_));
    if matches!(format, Format::OpenPsa | Format::Dimacs) || model.factors().iter().any(is_gate) {
        write(&model, Format::Uai, &mut written).expect("UAI holds any small tables");
        let again = read(&written, Format::Uai).expect("a reader takes what its writer wrote");
        let mut positions = 0..model.factors().len();
        assert!(positions.all(|at| again.table(at).ok() == model.table(at).ok()));
    } else if write(&model.fresh(), format, &mut written).is_ok() {
        let again = read(&written, format).expect("a reader takes what its writer wrote");
        // XDSL puts parents first, which may reorder the variables.
        let shape = |model: &Model| (model.variables().len(), model.factors().len());
        assert!(again == model || (format == Format::Xdsl && shape(&again) == shape(&model)));
    }
}

fn is_small(model: &Model) -> bool {
    let size = |factor: &Factor| table_size(model.cards(), &factor.scope);
    (model.factors().iter().map(size))
        .all(|size| size.is_some_and(|size| size <= MOST_ENTRIES_WRITTEN))
}

/// The same for influence diagrams and dynamic networks, with no inference for `@imposs` rows. Only
/// diagrams are saved again, since the Python package lays a dynamic network out for its writer.
fn with_roles(bytes: &[u8], format: Format, kind: Kind) {
    let (reading, control) = (Reading::default(), &Control::default());
    let read = |bytes: &[u8]| {
        parse_as(
            bytes,
            "fuzz",
            format,
            kind,
            reading,
            &|_, _| Err(Error::Interrupted),
            control,
        )
    };
    let (Ok((model, roles)), mut written) = (read(bytes), Vec::new()) else {
        return;
    };
    if roles.is_empty() {
        return;
    }
    assert_eq!(roles.len(), model.variables().len());
    let is_large =
        |role: &Role| matches!(role, Role::Utility(_, table) if table.len() > MOST_ENTRIES_WRITTEN);
    if kind == Kind::Diagram
        && is_small(&model)
        && !roles.iter().any(is_large)
        && write_as(&model, &roles, format, &mut written).is_ok()
    {
        let (_, again) = read(&written).expect("a reader takes what its writer wrote");
        assert_eq!(again.len(), roles.len());
    }
}
