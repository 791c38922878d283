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
        $file = getenv('SHOP_DATABASE') ?: throw new RuntimeException('Set SHOP_DATABASE.');
        if (!is_file($file)) {
            throw new RuntimeException("The database file $file is missing. Selling goes on without it.");
        }
        $this->database = new PDO("sqlite:$file", options: [PDO::ATTR_TIMEOUT => 1]);
    }

    /** @return array<string, mixed> */
    public function view(?string $user): array
    {
        $row = 'user_id, order_id, state';
        $newest = 'ORDER BY placed_at DESC, row_no DESC';
        return [
            'counts' => $this->select('state, count(*) AS orders', 'GROUP BY state'),
            'mine' => $this->select($row, "WHERE user_id = ? $newest", $user),
            'others' => $this->select($row, "WHERE user_id IS NOT ? $newest LIMIT 8", $user),
        ];
    }

    /** @return array<array<string, string|int>> */
    private function select(string $columns, string $rest, ?string ...$values): array
    {
        $query = $this->database->prepare("SELECT $columns FROM seckill_orders $rest");
        $query->execute($values);
        return $query->fetchAll(PDO::FETCH_ASSOC);
    }
}
