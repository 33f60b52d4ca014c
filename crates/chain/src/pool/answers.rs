//! Draws one conclusion from several nodes' answers.

/// What the nodes that answered said, one item each. The pool hands out none with fewer
/// items than the quorum.
#[derive(Clone, Debug)]
pub struct Answers<T> {
    pub(crate) quorum: usize,
    /// Each with its node's place in the pool.
    pub(crate) items: Vec<(usize, T)>,
}

impl<T> Answers<T> {
    /// The view that a quorum holds, unless as many nodes hold another.
    pub fn agreed<'a, V: PartialEq>(&'a self, view: impl Fn(&'a T) -> V) -> Option<V> {
        let mut views: Vec<V> = self.items.iter().map(|(_, item)| view(item)).collect();
        let backing = |view: &V| views.iter().filter(|other| *other == view).count();
        let (leader, most) =
            views.iter().map(backing).enumerate().max_by_key(|&(_, count)| count)?;
        let is_tied = views.iter().filter(|view| backing(view) == most).count() > most;
        (most >= self.quorum && !is_tied).then(|| views.swap_remove(leader))
    }

    /// The highest value that a quorum says has been reached. Fewer nodes cannot inflate it.
    pub fn at_least<V: Ord>(&self, value: impl Fn(&T) -> V) -> V {
        let mut values: Vec<V> = self.items.iter().map(|(_, item)| value(item)).collect();
        values.sort_unstable_by(|a, b| b.cmp(a));
        values.swap_remove(self.quorum - 1)
    }

    /// Whether `test` holds for a quorum.
    pub fn quorum_says(&self, test: impl Fn(&T) -> bool) -> bool {
        self.items.iter().filter(|(_, item)| test(item)).count() >= self.quorum
    }
}
