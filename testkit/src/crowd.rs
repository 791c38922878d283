use std::sync::Barrier;

use crate::{Client, Server};

/// Connects `size` clients, lets them all go at one instant, and gives what each came back with.
pub fn crowd<T: Send>(
    server: &Server,
    size: usize,
    act: impl Fn(usize, &mut Client) -> T + Sync,
) -> Vec<T> {
    let clients: Vec<_> = (0..size).map(|_| server.client()).collect();
    let (gate, act) = (&Barrier::new(size), &act);
    std::thread::scope(|scope| {
        let join = |(index, mut client)| {
            scope.spawn(move || {
                gate.wait();
                act(index, &mut client)
            })
        };
        let members: Vec<_> = clients.into_iter().enumerate().map(join).collect();
        members
            .into_iter()
            .map(|member| member.join().expect("no member of the crowd fails"))
            .collect()
    })
}
