//! Prints `commands.json`.

fn main() {
    println!("{:#}", seckill::manifest());
}
