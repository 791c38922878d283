//! `load --parts`, and the other files that go to a sale in parts.

use serde_json::{Value, json};

use crate::kit::Shop;

const PARTS: [&str; 2] = ["--parts", "3"];

fn of_each_part(shop: &mut Shop, command: &str, pick: impl Fn(Value) -> Value) -> Value {
    (0..3)
        .map(|part| pick(shop.client.ok(&format!("SECKILL.{command} s:{part}"))))
        .collect()
}

fn totals(shop: &mut Shop) -> Value {
    of_each_part(shop, "ITEMS", |items| {
        items
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["total"].clone())
            .collect()
    })
}

#[test]
fn parts_share_the_rules_and_the_totals_and_a_repeat_undoes_no_move() {
    let mut shop = Shop::with("");
    shop.client
        .ok("SECKILL.CREATE s:0 PART 0 PARTS 3 LIMIT 5 HOLD 15m DURABLE NO INVITED 2031-01-01T00:00:00Z");
    let file = "item,total,limit\ntea,10,2\ncup,1,\npot,1,";
    shop.feed("load", file, &[&PARTS[..], &["--dry-run"]].concat())
        .exits(0);
    assert_eq!(shop.client.ok("DBSIZE"), 1);
    shop.feed("load", file, &PARTS)
        .exits(0)
        .prints("3 new. \"s\" has 12 units in all, in 3 parts.");
    assert_eq!(totals(&mut shop), json!([[4, 0, 0], [3, 1, 0], [3, 0, 1]]));
    let rules = |info: Value| {
        json!([
            info["limit"],
            info["hold_ms"],
            info["invited_until"],
            info["durable"],
            info["parts"]
        ])
    };
    let each = json!([5, 900_000, 1_924_992_000_000_i64, 0, 3]);
    assert_eq!(
        of_each_part(&mut shop, "INFO", rules),
        json!([each, each, each])
    );

    shop.client.ok("SECKILL.GIVE s:2 0 3 ITEM tea");
    shop.client.ok("SECKILL.TAKE s:0 2 3 ITEM tea");
    let before = of_each_part(&mut shop, "INFO", |info| info);
    shop.feed("load", file, &PARTS).exits(0).prints("0 new");
    assert_eq!(of_each_part(&mut shop, "INFO", |info| info), before);
    for (total, tea) in [(4, [4, 0, 0]), (30, [13, 10, 7])] {
        shop.feed("load", format!("item,total\ntea,{total}"), &PARTS)
            .exits(0);
        assert_eq!(
            of_each_part(&mut shop, "ITEMS", |items| items[0]["total"].clone()),
            json!(tea)
        );
    }
    shop.run(&["audit", "s"]).exits(0);

    let users = ["ann", "bob", "cat", "dan", "小明"];
    shop.feed(
        "access",
        format!("user\n{}", users.join("\n")),
        &["--invite"],
    )
    .exits(0);
    for user in users {
        let part = crc32fast::hash(user.as_bytes()) % 3;
        assert_eq!(
            shop.client
                .ok(&format!("SECKILL.BUY s:{part} {user} ITEM tea 1")),
            "OK"
        );
    }
    shop.feed("load", "item,total\ntea,4", &PARTS)
        .fails("already held or sold");
}

#[test]
fn a_sale_of_another_shape_is_refused() {
    let (mut shop, file) = (Shop::with(""), "item,total\ntea,9");
    shop.feed("load", file, &["--parts", "1"]).fails("2..=256");
    shop.feed("load", file, &PARTS).exits(0);
    shop.feed("load", file, &[]).fails("Add --parts 3");
    let one = "takes one at a time, such as \"s:0\"";
    shop.feed("import", "user,state\nann,placed", &[])
        .fails(one);
    shop.run(&["export", "s"]).fails(one);
    shop.feed("load", file, &["--parts", "4"])
        .fails("not made as this part of 4");
    assert_eq!(shop.client.ok("EXISTS s s:3"), 0);
    shop.send("CREATE");
    shop.feed("load", file, &PARTS).fails("in one piece");
}
