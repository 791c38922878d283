<?php

declare(strict_types=1);

namespace Shop;

use PDO;
use RuntimeException;

/** The orders in SQL. The shop only reads them: `seckill sync` writes. */
final class Orders
{
    private PDO $database;

    public function __construct()
    {
        $file = getenv('SHOP_DATABASE') ?: throw new RuntimeException('set SHOP_DATABASE');
        $this->database = new PDO("sqlite:$file");
    }

    /** @return array<string, mixed> */
    public function view(): array
    {
        return [
            'counts' => $this->select('state, count(*) AS orders', 'GROUP BY state'),
            'latest' => $this->select('user_id, order_id, state', 'ORDER BY row_no DESC LIMIT 8'),
        ];
    }

    /** @return array<array<string, string|int>> */
    private function select(string $columns, string $rest): array
    {
        $query = $this->database->prepare("SELECT $columns FROM seckill_orders WHERE sale = ? $rest");
        $query->execute([Sale::KEY]);
        return $query->fetchAll(PDO::FETCH_ASSOC);
    }
}
