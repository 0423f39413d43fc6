//! Decides how a team's agents are spread over workers. It reads and writes nothing.

use belay_protocol::ids::WorkerId;

/// A worker that can take the team's agents.
#[derive(Clone, Copy, Debug)]
pub struct Host {
    pub worker: WorkerId,
    /// How many agents could work there at once, if nothing else ran.
    pub capacity: u32,
    /// How many of the team's agents can work there at once now.
    pub room: u32,
    pub members: u32,
}

/// Agents for each place. Among workers with no place at all, the agents still spread evenly.
fn load(members: u32, places: u32) -> f64 {
    f64::from(members) / f64::from(places).max(0.001)
}

impl Host {
    pub fn load(&self) -> f64 {
        load(self.members, self.room)
    }

    fn load_with_another(&self) -> f64 {
        load(self.members + 1, self.room)
    }
}

/// The host for one more agent. The first of several that are equal wins.
pub fn choose(hosts: &[Host]) -> Option<WorkerId> {
    let best = hosts
        .iter()
        .min_by(|a, b| a.load_with_another().total_cmp(&b.load_with_another()))?;
    Some(best.worker)
}

/// Where a free agent on `from` should go instead, if anywhere.
///
/// Free slots change by the second, so they alone move an agent only if tasks are waiting, it cannot
/// start one where it is, and it can on the other worker. Every move lowers the higher of the two
/// loads, so moves come to an end.
pub fn choose_move(hosts: &[Host], from: &Host, has_queue: bool) -> Option<WorkerId> {
    let is_better = |to: &&Host| {
        let evens_out = load(from.members, from.capacity) > load(to.members + 1, to.capacity);
        let starts_work = has_queue && from.members > from.room && to.members < to.room;
        from.load() > to.load_with_another() && (evens_out || starts_work)
    };
    choose(&Vec::from_iter(hosts.iter().filter(is_better).copied()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each host is `(capacity, room, members)`. Adds agents, and then moves them until none moves.
    fn check(hosts: &[(u32, u32, u32)], added: u32, has_queue: bool, expected: &[u32]) {
        let mut hosts = Vec::from_iter(hosts.iter().map(|&(capacity, room, members)| Host {
            worker: WorkerId::new(),
            capacity,
            room,
            members,
        }));
        let add = |hosts: &mut Vec<Host>, worker| {
            let host = hosts.iter_mut().find(|host| host.worker == worker);
            host.unwrap().members += 1;
        };
        for _ in 0..added {
            let worker = choose(&hosts).unwrap();
            add(&mut hosts, worker);
        }
        while let Some((from, to)) = (0..hosts.len())
            .find_map(|from| Some((from, choose_move(&hosts, &hosts[from], has_queue)?)))
        {
            hosts[from].members -= 1;
            add(&mut hosts, to);
        }
        assert_eq!(
            Vec::from_iter(hosts.iter().map(|host| host.members)),
            expected
        );
    }

    #[test]
    fn new_agents_are_spread_in_proportion_to_the_room() {
        check(&[(8, 8, 0), (4, 4, 0)], 6, false, &[4, 2]);
        check(&[(2, 2, 0), (1, 1, 0)], 9, false, &[6, 3]);
        check(&[(8, 0, 0), (2, 2, 0)], 3, false, &[0, 3]);
        check(&[(8, 0, 0), (8, 0, 0)], 4, false, &[2, 2]);
    }

    #[test]
    fn a_new_worker_gets_its_share() {
        check(&[(4, 4, 4), (4, 4, 0)], 0, false, &[2, 2]);
        check(&[(4, 4, 1), (4, 4, 0)], 0, false, &[1, 0]);
    }

    #[test]
    fn agents_leave_a_full_worker_only_when_tasks_wait() {
        check(&[(4, 0, 2), (4, 4, 2)], 0, false, &[2, 2]);
        check(&[(4, 0, 2), (4, 4, 2)], 0, true, &[0, 4]);
        check(&[(4, 0, 2), (2, 2, 2)], 0, true, &[2, 2]);
    }
}
