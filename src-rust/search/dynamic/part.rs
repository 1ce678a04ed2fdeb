//! What is left of a problem at one node of the search.

use super::history::{History, Loss};
use crate::{
    base::{Jagged, Total, Var},
    bounds::{Ascent, Costs, Scope, outer_sum},
    structure::{Hypergraph, Role},
};

/// How a part's variables and states are called in the whole problem, and what became of the others.
#[derive(Clone, Default)]
pub struct Origin {
    /// Ascending, like each variable's states.
    pub variables: Vec<Var>,
    pub states: Jagged<u32>,
    pub history: History,
}

pub struct Part {
    pub costs: Costs,
    pub origin: Origin,
}

impl Origin {
    pub fn whole(costs: &Costs) -> Self {
        Self {
            variables: (0..costs.variables() as Var).collect(),
            states: costs.graph.cards.iter().map(|&card| 0..card).collect(),
            history: History::default(),
        }
    }

    /// The state that an assignment to the whole problem gives `v`, unless the part has lost it.
    #[inline]
    pub fn state_in(&self, v: usize, whole: &[u32]) -> Option<u32> {
        let (names, name) = (&self.states[v], whole[self.variables[v] as usize]);
        match names.get(name as usize) {
            Some(&same) if same == name => Some(name),
            _ => Some(names.binary_search(&name).ok()? as u32),
        }
    }
}

impl Part {
    /// With room for tables of these numbers of variables and of entries.
    pub fn empty(tables: impl Iterator<Item = (usize, usize)>, constant: Total) -> Self {
        let (mut variables, mut states, mut terms, mut links, mut entries) = (0, 0, 0, 0, 0);
        for (axes, size) in tables {
            match axes {
                1 => (variables, states) = (variables + 1, states + size),
                _ => (terms, links, entries) = (terms + 1, links + axes, entries + size),
            }
        }
        let graph = Hypergraph {
            cards: Vec::with_capacity(variables),
            roles: Vec::with_capacity(variables),
            scopes: Jagged::with_capacity(terms, links),
        };
        Self {
            costs: Costs {
                graph,
                tables: Jagged::with_capacity(terms, entries),
                unary: Jagged::with_capacity(variables, states),
                constant,
            },
            origin: Origin {
                variables: Vec::with_capacity(variables),
                states: Jagged::with_capacity(variables, states),
                history: History::default(),
            },
        }
    }

    /// Takes each state's name and cost, and returns the variable's number here.
    pub fn add_variable(
        &mut self,
        name: Var,
        states: impl Iterator<Item = (u32, f64)> + Clone,
    ) -> Var {
        let number = self.costs.variables();
        self.origin.variables.push(name);
        self.origin.states.push(states.clone().map(|state| state.0));
        self.costs.unary.push(states.map(|state| state.1));
        self.costs
            .graph
            .cards
            .push(self.costs.unary[number].len() as u32);
        self.costs.graph.roles.push(Role::Max);
        number as Var
    }

    pub fn add_term(&mut self, scope: impl Iterator<Item = Var>, table: impl Iterator<Item = f64>) {
        self.costs.add(&Scope::from_iter(scope), table);
    }

    /// The problem that an ascent has reached: its messages are added to the tables, and its removed
    /// states are gone. So is every variable with one state left.
    pub fn left_by(ascent: &Ascent, origin: &Origin) -> Self {
        let costs = ascent.costs();
        let is_alive = |&(_, &cost): &(usize, &f64)| cost < f64::INFINITY;
        let alive = ascent
            .excess
            .iter()
            .map(|excess| excess.iter().enumerate().filter(is_alive));
        let alive = Jagged::from_iter(alive.map(|states| states.map(|state| state.0)));
        let size = |scope: &[Var]| scope.iter().map(|&v| alive[v as usize].len()).product();
        let terms = costs
            .graph
            .scopes
            .iter()
            .map(|scope| (scope.len(), size(scope)));
        let unary = alive.iter().map(|states| (1, states.len()));
        let mut part = Self::empty(unary.chain(terms), ascent.total);
        let (mut fixed, mut numbers) = (Vec::new(), Vec::with_capacity(costs.variables()));
        for (v, excess) in ascent.excess.iter().enumerate() {
            let states = alive[v]
                .iter()
                .map(|&at| (origin.states[v][at], excess[at]));
            numbers.push(match alive[v] {
                [state] => {
                    fixed.push((origin.variables[v], origin.states[v][state]));
                    part.costs.constant += excess[state];
                    None
                }
                _ => Some(part.add_variable(origin.variables[v], states)),
            });
        }
        let (mut sums, mut entries) = (Vec::new(), Vec::new());
        for (term, (scope, table)) in costs
            .graph
            .scopes
            .iter()
            .zip(costs.tables.iter())
            .enumerate()
        {
            let (cards, mut messages) = (&ascent.linked.shapes[term], ascent.messages_of(term));
            let open = scope.iter().filter_map(|&v| numbers[v as usize]);
            if size(scope) == table.len() {
                let sums = outer_sum(cards, messages, &mut sums);
                part.add_term(open, table.iter().zip(sums).map(|(a, b)| a + b));
                continue;
            }
            // The place and the messages of each entry that stays.
            entries.clear();
            entries.push((0, 0.0));
            let mut stride = 1;
            for (&v, &card) in scope.iter().zip(cards).rev() {
                let (inner, states) = (entries.len(), &alive[v as usize]);
                let message = messages
                    .split_off(messages.len() - card as usize..)
                    .unwrap_or(&[]);
                (1..states.len()).for_each(|_| entries.extend_from_within(..inner));
                for (row, &state) in entries.chunks_exact_mut(inner).zip(states) {
                    for (at, sum) in row {
                        *at += state * stride;
                        *sum += message[state];
                    }
                }
                stride *= card as usize;
            }
            part.add_term(open, entries.iter().map(|&(at, sum)| table[at] + sum));
        }
        part.origin.history = origin.history.after(Loss::Fixed(fixed));
        part
    }

    /// One part for each component, from the largest down. That one has the constant and the history.
    pub fn split(self) -> Vec<Self> {
        let (places, count) = components(&self.costs);
        if count < 2 {
            return vec![self];
        }
        let Self { costs, origin } = self;
        let (scopes, place) = (&costs.graph.scopes, |v: Var| places[v as usize] as usize);
        let variables =
            Jagged::grouped(count, (0..costs.variables()).map(|v| (place(v as Var), v)));
        let terms = Jagged::grouped(
            count,
            (0..scopes.len()).map(|term| (place(scopes[term][0]), term)),
        );
        let mut numbers = vec![0; costs.variables()];
        let component = |(variables, terms): (&[usize], &[usize])| {
            let unary = variables.iter().map(|&v| (1, costs.unary[v].len()));
            let others = terms
                .iter()
                .map(|&term| (scopes[term].len(), costs.tables[term].len()));
            let mut part = Self::empty(unary.chain(others), Total::default());
            for &v in variables {
                let states = origin.states[v]
                    .iter()
                    .copied()
                    .zip(costs.unary[v].iter().copied());
                numbers[v] = part.add_variable(origin.variables[v], states);
            }
            for &term in terms {
                let scope = scopes[term].iter().map(|&v| numbers[v as usize]);
                part.add_term(scope, costs.tables[term].iter().copied());
            }
            part
        };
        let mut parts = Vec::from_iter(variables.iter().zip(terms.iter()).map(component));
        parts.sort_by_cached_key(|part| std::cmp::Reverse(part.costs.bytes() as u64));
        (parts[0].costs.constant, parts[0].origin.history) = (costs.constant, origin.history);
        parts
    }
}

/// Each variable's connected component, and how many there are.
fn components(costs: &Costs) -> (Vec<u32>, usize) {
    fn first(links: &mut [Var], mut v: Var) -> Var {
        while links[v as usize] != v {
            links[v as usize] = links[links[v as usize] as usize];
            v = links[v as usize];
        }
        v
    }
    // Each variable leads to an earlier one of its component.
    let mut links = Vec::from_iter(0..costs.variables() as Var);
    for pair in costs.graph.scopes.iter().flat_map(|scope| scope.windows(2)) {
        let (a, b) = (first(&mut links, pair[0]), first(&mut links, pair[1]));
        links[a.max(b) as usize] = a.min(b);
    }
    let mut count = 0;
    for v in 0..links.len() {
        let earlier = links[v] as usize;
        links[v] = if earlier == v { count } else { links[earlier] };
        count += u32::from(earlier == v);
    }
    (links, count as usize)
}
