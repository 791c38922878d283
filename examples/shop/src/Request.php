<?php

declare(strict_types=1);

namespace Shop;

use DomainException;
use InvalidArgumentException;

/** Who is asking, and for what. Nothing that the browser sends is believed until it has passed through here. */
final class Request
{
    private const SESSION = [
        'name' => 'shop',
        'use_strict_mode' => true,
        'cookie_httponly' => true,
        'cookie_samesite' => 'Lax',
    ];

    private mixed $fields;

    public function __construct()
    {
        // Another site's form cannot send this type, and its scripts would need our permission.
        if (($_SERVER['CONTENT_TYPE'] ?? '') !== 'application/json') {
            throw new DomainException('Only the shop’s own page may call this.');
        }
        $this->fields = json_decode((string) file_get_contents('php://input'), true);
    }

    /** Stands in for a login. A visitor who drops the cookie is a new buyer, with a new limit. */
    public static function welcome(): string
    {
        session_start(self::SESSION);
        return $_SESSION['user'] ??= 'guest-' . bin2hex(random_bytes(8));
    }

    public function user(): string
    {
        if (isset($_COOKIE['shop']) && !isset($_SESSION)) {
            session_start(self::SESSION + ['read_and_close' => true]);
        }
        return $_SESSION['user'] ?? throw new DomainException('The shop needs its cookie. Allow cookies, and reload.');
    }

    /** An id starts with its user's name, so nobody can use, or void, an id of somebody else. */
    public function ownId(string $field): string
    {
        $id = $this->text($field);
        return str_starts_with($id, "{$this->user()}:") ? $id : throw new DomainException("That $field is not yours.");
    }

    public function requireSeller(): void
    {
        if (!hash_equals(Store::setting('SHOP_SELLER_KEY'), $_SERVER['HTTP_X_SELLER_KEY'] ?? '')) {
            throw new DomainException('Only the seller may do this. Open the link that “make shop” prints.');
        }
    }

    public function text(string $field): string
    {
        return self::name($this->fields[$field] ?? null, $field);
    }

    /** @return list<string> */
    public function texts(string $field): array
    {
        $values = $this->fields[$field] ?? null;
        return is_array($values) && count($values) <= 100
            ? array_map(static fn (mixed $value): string => self::name($value, $field), array_values($values))
            : throw new InvalidArgumentException("The $field must be a list of at most 100.");
    }

    public function number(string $field): int
    {
        $value = $this->fields[$field] ?? null;
        return is_int($value) && $value >= 1 && $value <= 1_000_000
            ? $value
            : throw new InvalidArgumentException("The $field must be a number from 1 to 1,000,000.");
    }

    private static function name(mixed $value, string $field): string
    {
        return is_string($value) && strlen($value) <= 256 && preg_match('/^\P{Cc}+$/Du', $value)
            ? $value
            : throw new InvalidArgumentException("The $field must be one line of text, of 1 to 256 bytes.");
    }
}
