//! A list of short lists in two allocations.

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Jagged<T> {
    bounds: Vec<usize>,
    items: Vec<T>,
}

impl<T> Default for Jagged<T> {
    fn default() -> Self {
        Self::with_capacity(0, 0)
    }
}

impl<T> Jagged<T> {
    pub fn with_capacity(lists: usize, items: usize) -> Self {
        let mut bounds = Vec::with_capacity(lists + 1);
        bounds.push(0);
        Self {
            bounds,
            items: Vec::with_capacity(items),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, list: impl IntoIterator<Item = T>) {
        list.into_iter().for_each(|item| self.items.push(item));
        self.bounds.push(self.items.len());
    }

    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// All lists, end to end.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// Where a list lies in [`Self::items`].
    pub fn range(&self, list: usize) -> std::ops::Range<usize> {
        self.bounds[list]..self.bounds[list + 1]
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &[T]> + ExactSizeIterator + Clone {
        self.bounds
            .windows(2)
            .map(|pair| &self.items[pair[0]..pair[1]])
    }
}

impl<T: Copy + Default> Jagged<T> {
    /// Sorts `(list, item)` pairs into `lists` lists, keeping their order.
    pub fn grouped(lists: usize, pairs: impl Iterator<Item = (usize, T)> + Clone) -> Self {
        let mut bounds = vec![0; lists + 2];
        pairs.clone().for_each(|(list, _)| bounds[list + 2] += 1);
        for list in 2..bounds.len() {
            bounds[list] += bounds[list - 1];
        }
        let mut items = vec![T::default(); bounds[lists + 1]];
        pairs.for_each(|(list, item)| {
            items[bounds[list + 1]] = item;
            bounds[list + 1] += 1;
        });
        bounds.pop();
        Self { bounds, items }
    }
}

impl<T> std::ops::Index<usize> for Jagged<T> {
    type Output = [T];

    fn index(&self, list: usize) -> &[T] {
        &self.items[self.range(list)]
    }
}

impl<T> std::ops::IndexMut<usize> for Jagged<T> {
    fn index_mut(&mut self, list: usize) -> &mut [T] {
        let range = self.range(list);
        &mut self.items[range]
    }
}

impl<T, L: IntoIterator<Item = T>> FromIterator<L> for Jagged<T> {
    fn from_iter<I: IntoIterator<Item = L>>(lists: I) -> Self {
        let mut jagged = Self::default();
        lists.into_iter().for_each(|list| jagged.push(list));
        jagged
    }
}
