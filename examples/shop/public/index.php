<?php

declare(strict_types=1);

require __DIR__ . '/../src/Sale.php';

header("Content-Security-Policy: default-src 'self'");
?>
<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>Flash sale: the seckill sample shop</title>
  <link rel="icon" href="goods.svg">
  <link rel="stylesheet" href="shop.css">
  <script type="module" src="shop.js"></script>
</head>
<body>
  <header>
    <div>
      <h1>Flash sale</h1>
      <p>One win each, whichever you pick. Pay in time, or it goes back on the shelf.</p>
    </div>
    <p class="clock"><span id="phase">Loading</span> <strong id="countdown" role="timer"></strong></p>
  </header>

  <main>
    <p id="trouble" role="alert" hidden></p>
    <section class="panel buyer">
      <label>Shopping as <input id="user" value="Mei" autocomplete="off" spellcheck="false"></label>
      <div>
        <p id="order"></p>
        <p id="answer" role="status"></p>
      </div>
      <div id="checkout" hidden>
        <button id="pay">Pay</button>
        <button id="cancel" class="plain">Cancel</button>
      </div>
    </section>

    <section class="goods" aria-label="Goods">
      <?php foreach (Shop\Sale::GOODS as $item => $good) : ?>
        <article class="panel" id="<?= htmlspecialchars($item) ?>">
          <svg viewBox="0 0 64 64" aria-hidden="true"><use href="goods.svg#<?= htmlspecialchars($item) ?>"/></svg>
          <h2><?= htmlspecialchars($good['name']) ?></h2>
          <p class="price">$<?= $good['price'] ?> <s>$<?= $good['was'] ?></s></p>
          <div class="bar" aria-hidden="true"><i class="available"></i><i class="held"></i><i class="sold"></i></div>
          <p class="stock"></p>
          <button disabled>Buy</button>
        </article>
      <?php endforeach ?>
    </section>

    <div class="backstage">
      <section class="panel">
        <h2>The crowd</h2>
        <p class="note">They buy through the same code as you. Two winners in three pay.</p>
        <button id="crowd" class="dark" disabled>Send 1,000 buyers</button>
        <dl id="tally"></dl>
      </section>
      <section class="panel">
        <h2>Orders in SQL</h2>
        <p class="note">Written to SQLite by <code>seckill sync</code>: <span id="counts"></span></p>
        <table>
          <thead><tr><th>User</th><th>Order</th><th>State</th></tr></thead>
          <tbody id="latest"></tbody>
        </table>
      </section>
    </div>
  </main>
</body>
</html>
