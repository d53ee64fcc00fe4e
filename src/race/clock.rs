//! Vector clocks: how much of what each thread of a launch has done is known to happen before.

use std::sync::Arc;

/// A thread's execution is divided into epochs, counted from 1, by its fences and barriers.
pub type Epoch = u32;

/// How far an access is known to have come.
#[derive(Clone, Copy)]
pub enum Stage {
    /// It has run, which is all that a load needs.
    Ran,
    /// A fence of local memory has followed it.
    FencedLocally,
    /// A fence of global memory has followed it.
    FencedGlobally,
    /// So has one whose scope includes other work-groups.
    FencedForDevice,
    /// It is an atomic, and so was the release that followed it.
    Released,
}

/// For each thread of one group, and each [`Stage`], the last epoch known to have reached it.
#[derive(Clone, Default)]
pub struct GroupClock(pub Vec<[Epoch; 5]>);

impl GroupClock {
    pub fn get(&self, thread: usize, stage: Stage) -> Epoch {
        self.0[thread][stage as usize]
    }

    pub fn join(&mut self, other: &Self) {
        for (left, right) in self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened()) {
            *left = (*left).max(*right);
        }
    }

    pub fn covers(&self, other: &Self) -> bool {
        let pairs = self.0.as_flattened().iter().zip(other.0.as_flattened());
        pairs.fold(true, |covers, (left, right)| covers & (left >= right))
    }
}

const FAN_OUT: u32 = 4;

/// The clocks of any number of groups. Copies share what they have in common, so a chain of
/// releases through a whole launch costs a logarithm for each link.
#[derive(Clone, Default)]
pub struct LaunchClock(Option<Arc<Node>>);

/// A trie on the digits of a group's index, lowest first.
#[derive(Default)]
struct Node {
    clock: Option<Arc<GroupClock>>,
    children: [LaunchClock; FAN_OUT as usize],
}

impl LaunchClock {
    /// Knows of one group only.
    pub fn of(group: u32, clock: GroupClock) -> Self {
        let mut node = Node::default();
        match group {
            0 => node.clock = Some(Arc::new(clock)),
            _ => node.children[(group % FAN_OUT) as usize] = Self::of(group / FAN_OUT, clock),
        }
        Self(Some(Arc::new(node)))
    }

    pub fn get(&self, group: u32) -> Option<&GroupClock> {
        let node = self.0.as_ref()?;
        match group {
            0 => node.clock.as_deref(),
            _ => node.children[(group % FAN_OUT) as usize].get(group / FAN_OUT),
        }
    }

    /// Whether the two are copies of one clock.
    pub fn is(&self, other: &Self) -> bool {
        is_same_arc(&self.0, &other.0)
    }

    /// All that either knows. It is a copy of one of them, by preference `other`, if that will do.
    pub fn joined(&self, other: &Self) -> Self {
        let (left, right) = match (&self.0, &other.0) {
            (Some(left), Some(right)) if !self.is(other) => (left, right),
            (Some(_), None) => return self.clone(),
            _ => return other.clone(),
        };
        let clock = match (&left.clock, &right.clock) {
            (Some(a), Some(b)) if Arc::ptr_eq(a, b) || b.covers(a) => Some(b.clone()),
            (Some(a), Some(b)) if !a.covers(b) => {
                let mut both = GroupClock::clone(a);
                both.join(b);
                Some(Arc::new(both))
            }
            (a, b) => a.as_ref().or(b.as_ref()).cloned(),
        };
        let children = std::array::from_fn(|nth| left.children[nth].joined(&right.children[nth]));
        let node = Node { clock, children };
        let unchanged = [right, left].into_iter().find(|old| {
            is_same_arc(&old.clock, &node.clock)
                && old.children.iter().zip(&node.children).all(|(old, new)| old.is(new))
        });
        Self(Some(unchanged.cloned().unwrap_or_else(|| Arc::new(node))))
    }
}

fn is_same_arc<T>(a: &Option<Arc<T>>, b: &Option<Arc<T>>) -> bool {
    a.as_ref().map(Arc::as_ptr) == b.as_ref().map(Arc::as_ptr)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_join_keeps_each_groups_latest_epochs() {
        fn holds(left: Vec<(u8, [u8; 2])>, right: Vec<(u8, [u8; 2])>) -> bool {
            let clock = |entries: &[(u8, [u8; 2])]| {
                entries.iter().fold(LaunchClock::default(), |all, &(group, epochs)| {
                    let threads = epochs.map(|epoch| [epoch.into(); _]).to_vec();
                    all.joined(&LaunchClock::of(group.into(), GroupClock(threads)))
                })
            };
            let both = clock(&left).joined(&clock(&right));
            (0..=u8::MAX).flat_map(|group| [(group, 0), (group, 1)]).all(|(group, thread)| {
                let own = left.iter().chain(&right).filter(|entry| entry.0 == group);
                let found = both.get(group.into()).map(|clock| clock.get(thread, Stage::Ran));
                found == own.map(|entry| entry.1[thread].into()).max()
            })
        }
        crate::testing::create_quickcheck().quickcheck(holds as fn(_, _) -> bool);
    }
}
