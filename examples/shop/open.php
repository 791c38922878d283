<?php

// Sets the sale up: php open.php

declare(strict_types=1);

require __DIR__ . '/src/Sale.php';

(new Shop\Sale())->open();
