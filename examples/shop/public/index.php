<?php

declare(strict_types=1);

use Shop\Store;

require __DIR__ . '/../src/Store.php';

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
      <p><?= Store::LIMIT ?> units each, whichever you pick. Pay in time, or they go to the next in line.</p>
    </div>
    <label>Shopping as <input id="user" autocomplete="off" spellcheck="false"></label>
    <p class="clock"><span id="phase">Loading</span> <strong id="countdown" role="timer"></strong></p>
  </header>
  <p id="trouble" role="alert" hidden></p>

  <main>
    <?php foreach (Store::GOODS as $item => $good) : ?>
      <article class="panel" id="<?= htmlspecialchars($item) ?>" data-price="<?= $good['price'] ?>">
        <svg viewBox="0 0 64 64" aria-hidden="true"><use href="goods.svg#<?= htmlspecialchars($item) ?>"/></svg>
        <h2><?= htmlspecialchars($good['name']) ?></h2>
        <p class="price">$<?= $good['price'] ?> <s>$<?= $good['was'] ?></s></p>
        <div class="bar" aria-hidden="true"><i class="available"></i><i class="held"></i><i class="sold"></i></div>
        <p class="stock"></p>
        <button class="buy" disabled>Buy</button>
        <div class="mine">
          <p class="order"><span role="status"></span> <span role="timer"></span></p>
          <label class="quantity" hidden>Quantity
            <select>
              <?php foreach (range(1, Store::LIMIT) as $qty) : ?>
                <option><?= $qty ?></option>
              <?php endforeach ?>
            </select>
          </label>
          <button class="pay" hidden>Pay</button>
          <button class="cancel plain" hidden>Cancel</button>
          <p class="answer" tabindex="-1"></p>
        </div>
      </article>
    <?php endforeach ?>

    <section class="panel wide" id="raffle">
      <h2>The raffle</h2>
      <p class="note">The bikes go to the entrants whose SHA-256 of the seed, a line feed and the name is lowest.
        A real seller takes a public value that nobody knew when entries closed. Here you choose it.</p>
      <form>
        <label>Seed <input id="seed" value="lucky 7" autocomplete="off" required></label>
        <button class="dark">Close entries and draw</button>
      </form>
      <button id="check" class="dark" hidden>Check the draw in this browser</button>
      <p id="verdict" role="status"></p>
      <table hidden>
        <thead><tr><th>Entrant</th><th>SHA-256</th><th>Result</th></tr></thead>
        <tbody></tbody>
      </table>
    </section>

    <section class="panel" id="backstage">
      <h2>The crowd</h2>
      <p class="note">They buy through the same code as you. Two winners in three pay.</p>
      <button id="crowd" class="dark" disabled>Send 1,000 buyers</button>
      <dl id="tally"></dl>
    </section>
    <section class="panel wide">
      <h2>Orders in SQL</h2>
      <p class="note">Written to SQLite by <code>seckill sync</code>: <span id="counts"></span>.
        Shown are all of yours, then the newest eight of the others.</p>
      <table>
        <thead><tr><th>User</th><th>Order</th><th>State</th></tr></thead>
        <tbody id="rows"></tbody>
      </table>
    </section>
  </main>
</body>
</html>
