use testkit::{Server, crowd};

#[test]
fn five_hundred_who_click_twice_share_exactly_a_hundred_units() {
    let server = Server::start();
    server.client().ok("SECKILL.STOCK.SET s 100");
    let clicks = crowd(&server, 500, |user, client| {
        [(); 2].map(|()| client.reply(&format!("SECKILL.BUY s u{user} FORMAT MAP")))
    });

    let mut winners = 0;
    for [first, second] in &clicks {
        if first["status"] == "OK" {
            winners += 1;
            assert_eq!(second["status"], "DUPLICATE");
            assert_eq!(second["order"], first["order"]);
        } else {
            for click in [first, second] {
                assert_eq!(
                    (&click["status"], &click["available"]),
                    (&"SOLD_OUT".into(), &0.into())
                );
            }
        }
    }
    assert_eq!(winners, 100);
    let info = server.client().ok("SECKILL.INFO s");
    assert_eq!(
        [
            &info["sold"],
            &info["buyers"],
            &info["orders"],
            &info["available"]
        ],
        [100, 100, 100, 0]
    );
}

#[test]
fn ten_at_once_for_the_last_unit() {
    let server = Server::start();
    server.client().ok("SECKILL.STOCK.SET s 1");
    let mut answers = crowd(&server, 10, |user, client| {
        client.text(&format!("SECKILL.BUY s u{user}"))
    });
    answers.sort();
    assert_eq!(answers, [&["OK"][..], &["SOLD_OUT"; 9]].concat());
}

#[test]
fn one_user_on_many_connections_wins_once() {
    let server = Server::start();
    server.client().ok("SECKILL.STOCK.SET s 10");
    let answers = crowd(&server, 50, |tab, client| {
        client.text(&format!("SECKILL.BUY s mei ORDER tab{tab}"))
    });
    assert_eq!(answers.iter().filter(|answer| *answer == "OK").count(), 1);
    assert_eq!(server.client().ok("SECKILL.STOCK.GET s"), "9");
}

#[test]
fn racing_baskets_are_all_or_nothing() {
    let server = Server::start();
    let mut client = server.client();
    client.ok("SECKILL.CREATE s LIMIT NONE");
    client.ok("SECKILL.STOCK.SET s 30 ITEM a");
    client.ok("SECKILL.STOCK.SET s 41 ITEM b");
    let answers = crowd(&server, 100, |user, client| {
        client.text(&format!("SECKILL.BUY s u{user} ITEM a 1 ITEM b 2"))
    });
    assert_eq!(answers.iter().filter(|answer| *answer == "OK").count(), 20);
    assert_eq!(
        [
            client.ok("SECKILL.STOCK.GET s ITEM a"),
            client.ok("SECKILL.STOCK.GET s ITEM b")
        ],
        ["10", "1"]
    );
}
