#[inline(always)]
fn stir(value: u64) -> u64 {
    (value ^ value >> 7).wrapping_mul(2654435761)
}

#[inline(never)]
fn work(count: u64) -> u64 {
    (0..count).fold(count, |value, i| stir(value + i))
}

fn main() {
    println!("{}", work(std::env::args().count() as u64));
}
