<?php

declare(strict_types=1);

use Shop\Request;
use Shop\Store;

require __DIR__ . '/../src/Request.php';
require __DIR__ . '/../src/Store.php';

header("Content-Security-Policy: default-src 'self'; frame-ancestors 'none'");
$user = Request::welcome();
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
  <details id="orders">
    <summary><span id="due" role="status">Your orders</span> <span id="deadline" role="timer"></span></summary>
    <div>
      <p class="note">You are <span id="user"><?= htmlspecialchars($user) ?></span>. No real money is taken.</p>
      <ul></ul>
    </div>
  </details>
  <template>
    <li>
      <h3></h3>
      <select aria-label="Quantity">
        <?php foreach (range(1, Store::LIMIT) as $qty) : ?>
          <option><?= $qty ?></option>
        <?php endforeach ?>
      </select>
      <p><span class="state"></span> <span role="timer"></span> <span class="answer" role="status"></span></p>
      <button class="pay"></button>
      <button class="cancel plain"></button>
    </li>
  </template>
  <p id="trouble" role="alert"></p>

  <header>
    <div>
      <h1>Flash sale</h1>
      <p>Up to <?= Store::LIMIT ?> goods and <?= Store::LIMIT ?> seats each. Pay in time, or they go back on sale.</p>
    </div>
    <p class="clock"><span id="phase">Loading</span> <strong id="countdown" role="timer"></strong></p>
  </header>

  <main>
    <section class="panel wide seller" hidden>
      <h2>The seller’s desk</h2>
      <fieldset>
        <button id="crowd">Send 1,000 buyers</button>
        <button id="kill">Kill the primary</button>
        <button id="reset">Start a new sale</button>
        <form>
          <label>Raffle seed <input id="seed" value="lucky 7" autocomplete="off"></label>
          <button id="draw">Draw</button>
        </form>
      </fieldset>
      <p id="report" role="status">Only the seller’s link shows this desk. “Kill the primary” sends a crowd, kills
        Redis under it, and then looks for each of their orders on the server that has taken over.</p>
    </section>

    <?php foreach (Store::GOODS as $item => $good) : ?>
      <article class="panel" id="<?= htmlspecialchars($item) ?>" data-price="<?= $good['price'] ?>">
        <svg viewBox="0 0 64 64" aria-hidden="true"><use href="goods.svg#<?= htmlspecialchars($item) ?>"/></svg>
        <h2><?= htmlspecialchars($good['name']) ?></h2>
        <p class="price">$<?= $good['price'] ?> <span class="owned"></span></p>
        <div class="bar" aria-hidden="true"><i class="available"></i><i class="held"></i><i class="sold"></i></div>
        <p class="stock"></p>
        <?php if ($item === 'seat') : ?>
          <div class="map" role="group" aria-label="Seats, with row A at the stage">
            <?php foreach (array_merge(...array_map(Store::seats(...), Store::SEAT_ROWS)) as $seat) : ?>
              <button value="<?= $seat ?>" disabled><?= $seat ?></button>
            <?php endforeach ?>
          </div>
          <p class="note key"><i class="free">free</i> <i class="held">held</i> <i class="sold">sold</i>
            <i class="yours">yours</i> Tap one to hold it.</p>
        <?php else : ?>
          <button class="buy" disabled>Buy</button>
        <?php endif ?>
        <p class="message"><span class="answer" role="status"></span> <span class="state"></span></p>
        <?php if ($item === 'bike') : ?>
          <p class="note">The bikes are raffled. They go to the entrants whose SHA-256 of the seed, a line feed
            and the name is lowest. After the draw, your browser checks that here.</p>
          <p id="verdict" role="status"></p>
          <table><tbody id="ranking"></tbody></table>
        <?php endif ?>
      </article>
    <?php endforeach ?>

    <section class="panel wide seller" hidden>
      <h2>Orders in SQL</h2>
      <p class="note">Written to SQLite by <code>seckill sync</code>: <span id="counts"></span>.</p>
      <table>
        <thead><tr><th>Newest buyers</th><th>Sale</th><th>State</th></tr></thead>
        <tbody id="rows"></tbody>
      </table>
      <p id="behind" class="answer"></p>
    </section>
  </main>
</body>
</html>
