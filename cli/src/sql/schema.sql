CREATE TABLE IF NOT EXISTS seckill_sales (
    sale {name} NOT NULL,
    event_cursor {text} NOT NULL,
    seq BIGINT NOT NULL,
    order_rows BIGINT NOT NULL,
    change_rows BIGINT NOT NULL,
    divergences BIGINT NOT NULL,
    redis_db BIGINT, -- since 2
    trimmed BIGINT, -- since 2
    skipped BIGINT, -- since 2
    orders BIGINT, -- since 2
    buyers BIGINT, -- since 2
    skipped_lost BIGINT, -- since 3
    statements_after BIGINT, -- since 3
    pending_rows BIGINT, -- since 3
    PRIMARY KEY (sale)
){options};

CREATE TABLE IF NOT EXISTS seckill_orders (
    sale {name} NOT NULL,
    row_no BIGINT NOT NULL,
    user_id {name} NOT NULL,
    order_id {name},
    state VARCHAR(16) NOT NULL,
    qty BIGINT NOT NULL,
    items {text} NOT NULL,
    placed_at BIGINT,
    expires_at BIGINT,
    imported BIGINT NOT NULL,
    data {text},
    data_json {text},
    forgotten BIGINT GENERATED ALWAYS AS (
        CASE WHEN redis_state = state OR (redis_state = 'cancelled' AND state = 'refunded')
        THEN 0 ELSE 1 END
    ) STORED,
    revision BIGINT NOT NULL DEFAULT 1, -- since 2
    refunds {text}, -- since 2
    payment_id {name}, -- since 3
    reason VARCHAR(32), -- since 3
    exchanges BIGINT, -- since 3
    redis_absence VARCHAR(16), -- since 3
    redis_state VARCHAR(16),
    redis_order {text}, -- since 3
    redis_lost_units {text}, -- since 3
    redis_lost_payments {text}, -- since 3
    redis_number BIGINT,
    redis_placed_at BIGINT,
    placed_seq BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    won_at BIGINT, -- since 3
    won_event_at BIGINT, -- since 3
    won_seq BIGINT, -- since 3
    PRIMARY KEY (sale, row_no)
){options};

CREATE TABLE IF NOT EXISTS seckill_units (
    sale {name} NOT NULL,
    row_no BIGINT NOT NULL,
    unit_no BIGINT NOT NULL,
    item {name},
    unit {name} NOT NULL,
    PRIMARY KEY (sale, row_no, unit_no)
){options};

CREATE TABLE IF NOT EXISTS seckill_voided_ids (
    sale {name} NOT NULL,
    order_id {name} NOT NULL,
    seq BIGINT,
    redis_absence VARCHAR(16), -- since 3
    PRIMARY KEY (sale, order_id)
){options};

CREATE TABLE IF NOT EXISTS seckill_changes (
    sale {name} NOT NULL,
    row_no BIGINT NOT NULL,
    event {text} NOT NULL,
    seq BIGINT,
    accepted BIGINT, -- since 3
    PRIMARY KEY (sale, row_no)
){options};

CREATE TABLE IF NOT EXISTS seckill_pending (
    sale {name} NOT NULL,
    row_no BIGINT NOT NULL,
    order_row BIGINT NOT NULL,
    user_id {name} NOT NULL,
    order_id {name},
    type VARCHAR(16) NOT NULL,
    event {text} NOT NULL,
    error {text},
    PRIMARY KEY (sale, row_no)
){options};

CREATE TABLE IF NOT EXISTS seckill_schema (
    version BIGINT NOT NULL,
    PRIMARY KEY (version)
){options};
