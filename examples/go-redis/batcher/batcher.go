// Package batcher gathers the purchases of many goroutines into SECKILL.MBUY. One batch is in
// flight while the next gathers, so a lone purchase leaves at once.
package batcher

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const batchMax, queueMax = 1000, 10_000

// ErrFull means that nothing was sent. After any other error the order may stand.
var ErrFull = errors.New("the queue is full")

var lastingError = regexp.MustCompile(`^(ERR|WRONGTYPE|OOM|NOPERM) `)

// A Batcher needs no starting or closing. Do not change or copy it after its first Buy.
type Batcher struct {
	Redis    redis.UniversalClient
	Sale     string
	Lines    []any         // What each purchase buys, as {"ITEM", "phone", 1}; nil is one unit.
	Replicas int           // A win is told only once so many replicas have it.
	Patience time.Duration // A batch is resent until its oldest purchase has waited so long.

	mutex   sync.Mutex
	queue   []*purchase
	sending bool
}

type purchase struct {
	user, order, answer string
	since               time.Time
	done                chan error
}

// Buy gives BUY's answer. A context that ends stops the waiting, not the purchase.
func (b *Batcher) Buy(ctx context.Context, user, order string) (string, error) {
	p := &purchase{user: user, order: order, since: time.Now(), done: make(chan error, 1)}
	if !b.enqueue(p) {
		return "", ErrFull
	}
	select {
	case err := <-p.done:
		return p.answer, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (b *Batcher) enqueue(p *purchase) bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if len(b.queue) == queueMax {
		return false
	}
	b.queue = append(b.queue, p)
	if !b.sending {
		b.sending = true
		go b.drain()
	}
	return true
}

func (b *Batcher) nextBatch() []*purchase {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	batch := b.queue[:min(len(b.queue), batchMax)]
	b.queue, b.sending = b.queue[len(batch):], len(batch) > 0
	return batch
}

func (b *Batcher) drain() {
	for batch := b.nextBatch(); len(batch) > 0; batch = b.nextBatch() {
		err := b.send(context.Background(), batch)
		// Every order is named, so sending it again takes no more stock.
		for err != nil && !lastingError.MatchString(err.Error()) && time.Since(batch[0].since) < b.Patience {
			if cluster, ok := b.Redis.(*redis.ClusterClient); ok {
				cluster.ReloadState(context.Background())
			}
			time.Sleep(50 * time.Millisecond)
			err = b.send(context.Background(), batch)
		}
		for _, p := range batch {
			p.done <- err
		}
	}
}

func (b *Batcher) send(ctx context.Context, batch []*purchase) (err error) {
	// WAIT covers only its own connection: a pipeline to one node keeps both commands on it.
	node := b.Redis
	if cluster, ok := node.(*redis.ClusterClient); ok {
		if node, err = cluster.MasterForKey(ctx, b.Sale); err != nil {
			return err
		}
	}
	args := slices.Concat([]any{"SECKILL.MBUY", b.Sale}, b.Lines, []any{"ORDERS"})
	for _, p := range batch {
		args = append(args, p.user, p.order)
	}
	pipe := node.Pipeline()
	reply := pipe.Do(ctx, args...)
	var wait *redis.Cmd
	if b.Replicas > 0 {
		wait = pipe.Do(ctx, "WAIT", b.Replicas, 1000)
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	answers, err := reply.StringSlice()
	if wait != nil && slices.Contains(answers, "OK") {
		if copies, _ := wait.Int(); copies < b.Replicas {
			return errors.New("not replicated yet")
		}
	}
	for i, answer := range answers {
		batch[i].answer = answer
	}
	return err
}
