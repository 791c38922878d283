<?php

// Sets the sales up: php open.php

declare(strict_types=1);

require __DIR__ . '/src/Sale.php';
require __DIR__ . '/src/Store.php';

(new Shop\Store())->open();
