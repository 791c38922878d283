//! Small sales that between them hold every kind of record and state. Nothing in them falls due.

use serde_json::{Value, json};
use testkit::Client;

use crate::sample::{events, script};

pub struct Specimen {
    pub key: &'static str,
    story: &'static [&'static str],
    /// What any copy of it must answer next. Each line needs state that no read shows.
    sequel: &'static [&'static str],
}

pub const SPECIMENS: [Specimen; 7] = [CHANGED, FAIR, ENTERED, DRAWN, PART, PAID, SEATED];
// Those that the fixtures of each format hold.
pub const OF_FORMAT_2: [Specimen; 5] = [CHANGED, FAIR, ENTERED, DRAWN, PART];
pub const OF_FORMAT_3: [Specimen; 7] = [CHANGED, FAIR, ENTERED, DRAWN, PART, PAID, SEATED];

const CHANGED: Specimen = Specimen {
    key: "changed",
    story: &[
        "CREATE $ LIMIT NONE",
        "STOCK.SET $ 100 ITEM a",
        "STOCK.SET $ 100 ITEM 手机",
        "IMPORT $ ann ORDER forgotten ITEM a 2 CONFIRMED",
        "BUY $ bo ITEM a 1",
        "BUY $ cy ORDER straddles ITEM a 1",
        "CANCEL $ ORDER forgotten-void",
        "AMEND $ ORDER straddles UNTIL 9998-01-01T00:00:00Z",
        "TRIM $ @tip BEFORE 9000000000000",
        "CANCEL $ ORDER void",
        "STOCK.ADD $ 5 ITEM a ID delivery",
        "AMEND $ ORDER straddles ITEM a 2 ITEM 手机 3 DATA 上海",
        "MBUY $ ITEM a 3 ORDERS di returned ed early flo all-back",
        "CONFIRM $ ORDER returned IFREVISION 1",
        "REFUND $ ORDER returned ITEM a 1 ID r1",
        "REFUND $ ORDER returned ITEM a 1 ID r2 NORESTOCK",
        "REFUND $ ORDER early EARLY",
        "CONFIRM $ ORDER all-back",
        "REFUND $ ORDER all-back ITEM a 3 ID r1",
        r#"ADOPT $ {"number":50,"user":"gus","id":"adopted","state":"confirmed","items":[{"item":"a","qty":4}],"placed_at":1700000000000} KEEPNUMBER"#,
        "ADOPT $ TRIMMED 7 ITEM 手机",
        "CONFIG $ FROZEN YES",
    ],
    sequel: &[
        "BUY $ ann ORDER forgotten ITEM a 1 -> PAUSED",
        "CONFIG $ FROZEN NO",
        "BUY $ ann ORDER forgotten ITEM a 1",
        "BUY $ ann ORDER forgotten-void ITEM a 1",
        "BUY $ ann ORDER void ITEM a 1 -> ORDER_CANCELLED",
        "BUY $ bo ITEM a 1 -> DUPLICATE",
        "STOCK.ADD $ 6 ITEM a ID delivery -> CONFLICT",
        "CONFIRM $ ORDER straddles IFREVISION 1 -> CONFLICT",
        "CONFIRM $ ORDER straddles IFREVISION 2",
        "CONFIRM $ ORDER returned IFREVISION 1",
        "REFUND $ ORDER returned ITEM a 1 ID r2 -> CONFLICT",
        "REFUND $ ORDER all-back -> ORDER_REFUNDED",
        "STOCK.GET $ ITEM a -> 92",
        "TRIM $ @tip BEFORE 9000000000000",
    ],
};

const FAIR: Specimen = Specimen {
    key: "fair",
    story: &[
        "CREATE $ LIMIT NONE QUEUE 4 INVITED 9998-01-01T00:00:00Z",
        "STOCK.SET $ 10 ITEM adult",
        "STOCK.SET $ 10 ITEM child",
        "ACCESS $ INVITE ann bo cy di ed flo gus",
        "BUY $ ann ORDER first ITEM adult 2",
        "QUOTA $ dropped 1",
        "QUOTA $ dropped NONE",
        "QUOTA $ hall 4 ITEM adult ITEM child",
        "QUOTA $ each 3 PERUSER",
        "QUOTA $ yearly 1000 EVERY 365d FROM 2027-01-01T00:00:00Z",
        "QUOTA $ yearly-each 100 PERUSER EVERY 365d FROM 2027-01-01T00:00:00Z",
        "BUY $ bo ORDER second ITEM child 2",
        "JOIN $ cy ORDER party ITEM adult 3 -> WAITING",
        "JOIN $ di ORDER served ITEM child 2 -> WAITING",
        "JOIN $ ed ORDER left ITEM adult 1 -> WAITING",
        "CANCEL $ ORDER left",
        "CANCEL $ ORDER second",
        "JOIN $ flo ORDER banned ITEM child 1 -> WAITING",
        "JOIN $ ed ORDER next ITEM adult 1 -> WAITING",
        "ACCESS $ BAN flo",
        "ACCESS $ RESET gus",
    ],
    sequel: &[
        "BUY $ gus ITEM adult 1 -> NOT_ALLOWED",
        "BUY $ ann ITEM child 2 -> OVER_LIMIT",
        "BUY $ bo ITEM child 1 -> SOLD_OUT",
        "JOIN $ bo ORDER last ITEM child 3 -> WAITING",
        "JOIN $ ann ORDER over ITEM child 1 -> QUEUE_FULL",
        "QUOTA $ hall 5 ITEM adult ITEM child",
        "CONFIRM $ ORDER banned -> ORDER_CANCELLED",
        "CONFIRM $ ORDER next",
        "CONFIRM $ ORDER party -> ORDER_WAITING",
    ],
};

/// With the seed `lucky`, the users rank as bo, ann, cy.
const ENTERED: Specimen = Specimen {
    key: "entered",
    story: &[
        "CREATE $ QUEUE 10 DRAW 9998-01-01T00:00:00Z",
        "STOCK.SET $ 1",
        "JOIN $ ann ORDER ann -> WAITING",
        "JOIN $ bo ORDER bo -> WAITING",
        "JOIN $ cy ORDER cy -> WAITING",
    ],
    sequel: &[
        "BUY $ di -> DRAWING",
        "DRAW $ lucky -> NOT_STARTED",
        "CONFIG $ DRAW 2020-01-01T00:00:00Z",
        "DRAW $ lucky",
        "CONFIRM $ ORDER bo",
        "CONFIRM $ ORDER ann -> ORDER_WAITING",
    ],
};

const DRAWN: Specimen = Specimen {
    key: "drawn",
    story: &[
        "CREATE $ QUEUE 10 DRAW 9998-01-01T00:00:00Z",
        "STOCK.SET $ 1",
        "JOIN $ ann ORDER ann -> WAITING",
        "JOIN $ bo ORDER bo -> WAITING",
        "JOIN $ cy ORDER cy -> WAITING",
        "CONFIG $ DRAW 2020-01-01T00:00:00Z",
        "DRAW $ lucky",
        "JOIN $ di ORDER di -> WAITING",
        "TRIM $ @tip BEFORE 9000000000000",
        "CONFIG $ OFFER 365d",
    ],
    sequel: &[
        "DRAW $ other -> CONFLICT",
        "STOCK.ADD $ 1",
        "CONFIRM $ ORDER ann",
        "CONFIRM $ ORDER cy -> ORDER_WAITING",
        "STOCK.ADD $ 1",
        "CONFIRM $ ORDER cy",
        "CONFIRM $ ORDER di -> ORDER_WAITING",
    ],
};

const PART: Specimen = Specimen {
    key: "part:0",
    story: &[
        "CREATE $ PART 0 PARTS 2 LIMIT NONE",
        "STOCK.SET $ 10",
        "GIVE $ 1 6",
        "TAKE $ 1 2",
        "BUY $ di ORDER o QTY 5",
        "ALONE $ YES",
    ],
    sequel: &[
        "BUY $ ann -> WRONG_PART",
        "BUY $ di ORDER p QTY 2 -> NOT_ENOUGH",
        "GIVE $ 1 6",
        "TAKE $ 1 2",
        "STOCK.SET $ 10",
        "STOCK.GET $ -> 1",
        "GIVE $ 1 7",
        "BUY $ di ORDER p -> PART_EMPTY",
    ],
};

const PAID: Specimen = Specimen {
    key: "paid",
    story: &[
        "CREATE $ LIMIT NONE QUEUE 1",
        "STOCK.SET $ ITEM a 20 ITEM b 5 ITEM gone 0",
        "STOCK.ADD $ -2 ITEM b",
        "BUY $ bo ITEM a 1",
        "CONFIRM $ USER bo PAYMENT trimmed",
        "TRIM $ @tip BEFORE 9000000000000",
        "MBUY $ ITEM a 2 ORDERS cy amended di early ed unknown",
        "AMEND $ ORDER amended ITEM a 3",
        "CONFIRM $ ORDER amended PAYMENT p1 IFREVISION 2",
        "REFUND $ ORDER amended ITEM a 1 ID r NORESTOCK",
        "REFUND $ ORDER early PAYMENT p2",
        "CONFIRM $ ORDER unknown",
        "REFUND $ ORDER unknown PAYMENT p3",
        "IMPORT $ flo ORDER imported ITEM a 1 CONFIRMED PAYMENT 付款",
        r#"ADOPT $ {"user":"gus","id":"late","state":"expired","items":[{"item":"gone","qty":1}]}"#,
        "CONFIRM $ ORDER late PAYMENT p4 -> PAY_BACK",
        "JOIN $ hal ORDER waited ITEM gone 1 -> WAITING",
        "CONFIG $ ITEM gone END 2020-01-01T00:00:00Z",
    ],
    sequel: &[
        "STOCK.SET $ 20 ITEM a -> CONFLICT",
        "STOCK.SET $ 5 ITEM b -> CONFLICT",
        "STOCK.SET $ 3 ITEM b",
        "CONFIRM $ USER bo PAYMENT trimmed",
        "CONFIRM $ USER bo PAYMENT other -> PAY_BACK",
        "CONFIRM $ ORDER early PAYMENT p2 -> ORDER_REFUNDED",
        "CONFIRM $ ORDER unknown PAYMENT other -> PAY_BACK",
        "REFUND $ ORDER imported PAYMENT other -> CONFLICT",
        "REFUND $ ORDER amended PAYMENT p1",
    ],
};

const SEATED: Specimen = Specimen {
    key: "seated",
    story: &[
        "CREATE $ LIMIT NONE QUEUE 2",
        "UNIT $ ITEM leg1 ADD ROW A NAMES A1 A2 A3 A4",
        "UNIT $ ITEM leg1 ADD ROW 乙 NAMES B1 B2 B3 B4",
        "UNIT $ ITEM leg2 ADD NAMES A1 A2 A3 A4 B1 B2 B3 B4",
        "UNIT $ ITEM code ADD SECRETS c1 one c2 two c3 three",
        "QUOTA $ yearly 9 ITEM leg1 EVERY 365d FROM 2027-01-01T00:00:00Z",
        "IMPORT $ ann ORDER forgotten ITEM leg1 1 CONFIRMED",
        "TRIM $ @tip BEFORE 9000000000000",
        "UNIT $ ITEM leg1 DROP A3",
        "BUY $ bo ORDER pair ITEM leg1 2 ITEM leg2 2 SAME TOGETHER",
        "QUOTA $ yearly 9 ITEM leg1 ITEM leg2 EVERY 365d FROM 2027-01-01T00:00:00Z",
        "IMPORT $ cy ORDER moved ITEM leg2 2 UNIT A1 UNIT A2 CONFIRMED PAYMENT p",
        "AMEND $ ORDER moved EXCHANGE IFREVISION 1 ITEM leg2 2 UNIT A2 UNIT A4",
        "REFUND $ ORDER moved ITEM leg2 1 UNIT A2 ID r NORESTOCK",
        "MBUY $ ITEM code 1 ORDERS di seen ed unseen flo paid",
        "CONFIRM $ ORDER seen",
        "REFUND $ ORDER seen",
        "CONFIRM $ ORDER paid",
        "JOIN $ gus ORDER waits ITEM code 2 -> WAITING",
        "AMEND $ ORDER waits ITEM code 1 -> WAITING",
        "ADOPT $ TRIMMED 1 ITEM leg2 UNIT B4",
    ],
    sequel: &[
        "BUY $ hal ORDER a ITEM leg1 1 UNIT A1 -> TAKEN",
        "BUY $ hal ORDER a ITEM leg2 1 UNIT B4 -> TAKEN",
        "BUY $ hal ORDER a ITEM leg2 1 UNIT A2 -> NO_UNIT",
        "BUY $ hal ORDER a ITEM leg1 2 ITEM leg2 2 SAME -> NO_FIT",
        "AMEND $ ORDER pair ITEM leg1 3 ITEM leg2 3",
        "UNIT $ ITEM code RETURN c1 -> ERR",
        "UNIT $ ITEM code ADD SECRETS c3 other -> CONFLICT",
        "UNIT $ ITEM code ADD SECRETS c3 three",
        "UNIT $ ITEM leg1 ADD ROW A NAMES B1 -> CONFLICT",
        "CONFIRM $ ORDER moved PAYMENT p IFREVISION 1",
        "CANCEL $ ORDER unseen",
        "CONFIRM $ ORDER waits IFREVISION 2",
        "UNITS $ ITEM leg1 FORMAT BITS -> 51",
    ],
};

pub fn build_all(client: &mut Client) {
    for specimen in SPECIMENS {
        script(client, specimen.key, specimen.story);
    }
}

pub fn carry_on(client: &mut Client, specimens: &[Specimen]) {
    for specimen in specimens {
        script(client, specimen.key, specimen.sequel);
    }
}

/// What reads show of them all.
pub fn view_all(client: &mut Client, specimens: &[Specimen]) -> Value {
    let view = |&Specimen { key, .. }| {
        let (events, cursor) = events(client, key, "0");
        let mut view = json!({ "cursor": cursor, "events": events });
        for read in ["INFO", "ITEMS", "ORDERS", "QUOTAS"] {
            view[read] = client.ok(&format!("SECKILL.{read} {key}"));
        }
        (key, view)
    };
    specimens.iter().map(view).collect()
}
