//! Panics through `outer` and `inner` 100 times.
use std::panic;

#[inline(never)]
fn inner(round: u32) -> u32 {
    if round < 1000 {
        panic!("round {}", round);
    }
    round
}

#[inline(never)]
fn outer(round: u32) -> u32 {
    inner(round) + 1
}

fn main() {
    panic::set_hook(Box::new(|_| {}));
    let caught = (0..100).filter(|&round| panic::catch_unwind(|| outer(round)).is_err()).count();
    println!("{}", caught);
}
