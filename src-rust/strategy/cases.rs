//! What a program's dtree and nesting come to once some of their variables are fixed.
//!
//! A step that ranges over a fixed variable is shared out among that variable's cases. Any other
//! step is repeated in each of them. So a variable that is in all the dear steps costs nothing to
//! fix, whether or not the plan loops over it.

use super::{Recipe, Request};
use crate::{
    base::{Jagged, Result, Var},
    schedule::Leaf,
    structure::{Nest, Nesting},
};

/// A loop's variable is preferred to one that repeats this much less of the work, since fixing it
/// leaves the blocks as large as they were.
const LOOP_BONUS: f64 = 0.002;
/// Steps below this share of the dearest are not listed, and count as repeated in every case.
const NEGLIGIBLE: f64 = 1e-7;

impl Request<'_> {
    /// Variables to fix, best first, until they have `wanted` cases, but not over `most`. Each comes
    /// with the share of the recipe's work that one case takes, once it and those before it are fixed.
    pub fn variables_to_fix(
        &self,
        recipe: &Recipe,
        is_free: impl Fn(&Var) -> bool,
        [wanted, most]: [f64; 2],
    ) -> Result<Vec<(Var, f64)>> {
        let (graph, dtree) = (&self.problem.graph, &*recipe.dtree);
        let (contexts, flat) = (dtree.contexts(graph), Nesting::flat(dtree.nodes()));
        let nesting = recipe.nesting.as_ref().unwrap_or(&flat);
        let nest = Nest::new(graph, dtree, nesting);
        let ranged = |node| {
            let cluster = dtree.cluster(graph, &contexts, node);
            let mut variables = Vec::from_iter(cluster.chain(nest.looped(node)));
            variables.sort_unstable();
            variables.dedup();
            variables
        };
        let sizes = Vec::from_iter((0..dtree.nodes()).map(|node| graph.size(&ranged(node))));
        let whole: f64 = sizes.iter().sum();
        let least = NEGLIGIBLE * sizes.iter().copied().fold(0.0, f64::max);
        let dear = (0..dtree.nodes()).filter(|&node| sizes[node] >= least);
        let mut steps = Vec::from_iter(dear.map(|node| (sizes[node] / whole, ranged(node))));

        // A variable in no factor has a leaf of its own, which a case would lose.
        let mut is_alone = vec![false; graph.cards.len()];
        for (leaf, scope) in self.problem.leaves.iter().zip(graph.scopes.iter()) {
            if matches!(leaf, Leaf::Ones) {
                scope.iter().for_each(|&v| is_alone[v as usize] = true);
            }
        }
        let is_free = |v: &Var| !is_alone[*v as usize] && is_free(v);

        let (mut fixed, mut cases, mut left) = (Vec::new(), 1.0, 1.0);
        while cases < wanted && whole.is_finite() {
            self.cx.control.check()?;
            let mut covered = vec![0.0; graph.cards.len()];
            for (work, variables) in &steps {
                variables.iter().for_each(|&v| covered[v as usize] += work);
            }
            let after = |v: Var| left - covered[v as usize] * (1.0 - graph.states(v).recip());
            // By how much the work of all cases grows, for each doubling of their number.
            let growth = |v: Var| {
                let bonus = LOOP_BONUS * f64::from(nesting.loops.items().contains(&v));
                (after(v) * graph.states(v) / left).ln() / graph.states(v).log2() - bonus
            };
            let open = (0..covered.len() as Var).filter(|&v| {
                covered[v as usize] > 0.0 && cases * graph.states(v) <= most && is_free(&v)
            });
            let scored = open.map(|v| (growth(v), v));
            let Some((_, best)) = scored.min_by(|a, b| a.0.total_cmp(&b.0)) else {
                break;
            };
            (left, cases) = (after(best), cases * graph.states(best));
            fixed.push((best, left));
            for (work, variables) in &mut steps {
                if let Ok(at) = variables.binary_search(&best) {
                    variables.remove(at);
                    *work /= graph.states(best);
                }
            }
        }
        Ok(fixed)
    }

    /// The same tree and caches, without the loops over `fixed`.
    pub fn recipe_in_a_case(&self, recipe: &Recipe, fixed: &[Var]) -> Recipe {
        let (dtree, is_left) = (recipe.dtree.clone(), |v: &Var| !fixed.contains(v));
        let nesting = recipe.nesting.as_ref().map(|nesting| {
            let nest = Nest::new(&self.problem.graph, &dtree, nesting);
            let height = |&stack| (nest.stacks.outward(stack).filter(|(_, v)| is_left(v))).count();
            let depth = nest.around_result.iter().map(|stack| height(stack) as u32);
            let mut loops = Jagged::default();
            for own in nesting.loops.iter() {
                loops.push(own.iter().copied().filter(is_left));
            }
            let depth = depth.collect();
            Nesting { loops, depth }
        });
        Recipe { dtree, nesting }
    }
}
