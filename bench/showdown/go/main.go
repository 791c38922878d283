// Runs the sales that its input asks for and prints what happened; remote.rs describes the lines.
// It takes Redis's port and the Lua script.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"example.com/seckill-example/batcher"
	"github.com/redis/go-redis/v9"
)

const (
	stock, buyers = "stock", "buyers" // The keys of on_redis.rs.
	firstUser     = 100_000_000_000
	firstOrder    = 1_800_000_000_000_000_000
	patience      = time.Minute
)

// The twin of crowd.rs, which explains how the clicks are dealt.
type crowd struct {
	threads, clicksEach, buyers int
	closesAfter                 time.Duration
}

type click struct {
	user, won      int
	sent, answered time.Duration
}

func (c crowd) rush(buy func(user string) string) []click {
	shares := make([][]click, c.threads)
	start := make(chan struct{})
	var epoch time.Time
	var threads sync.WaitGroup
	for first := range shares {
		threads.Go(func() {
			<-start
			for number := first; number < c.buyers*c.clicksEach; number += c.threads {
				user := number / c.clicksEach
				name, sent := strconv.Itoa(firstUser+user), time.Since(epoch)
				answer, answered := buy(name), time.Since(epoch)
				shares[first] = append(shares[first], click{user, won(answer), sent, answered})
				if answered >= c.closesAfter {
					break
				}
			}
		})
	}
	epoch = time.Now()
	close(start)
	threads.Wait()
	return slices.Concat(shares...)
}

func won(answer string) int {
	switch answer {
	case "OK", "1":
		return 1
	case "SOLD_OUT", "ALL_HELD", "DUPLICATE", "0", "2":
		return 0
	}
	panic("the answer was " + answer)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func contenders(rdb *redis.Client, script string, replicas int) map[string]func(string) string {
	ctx := context.Background()
	hash := must(rdb.ScriptLoad(ctx, script).Result())
	var orders atomic.Int64
	order := func() string { return strconv.FormatInt(firstOrder+orders.Add(1), 10) }
	send := func(args ...any) string { return fmt.Sprint(must(rdb.Do(ctx, args...).Result())) }
	// Only the script needs this: the module waits by itself.
	sendAndWait := func(args ...any) string {
		if replicas == 0 {
			return send(args...)
		}
		pipe := rdb.Pipeline()
		answer := pipe.Do(ctx, args...)
		copies := pipe.Do(ctx, "WAIT", replicas, patience.Milliseconds())
		must(pipe.Exec(ctx))
		if must(copies.Int()) < replicas {
			log.Fatal("the replica does not answer")
		}
		return fmt.Sprint(answer.Val())
	}
	batches := &batcher.Batcher{Redis: rdb, Sale: stock, Patience: patience}
	return map[string]func(string) string{
		"batcher":   func(user string) string { return must(batches.Buy(ctx, user, order())) },
		"named-buy": func(user string) string { return send("SECKILL.BUY", stock, user, "ORDER", order()) },
		"lua":       func(user string) string { return sendAndWait("EVALSHA", hash, 2, stock, buyers, user) },
	}
}

// connect gives a client with a connection ready for each thread, as the other drivers have.
func connect(port string, threads int) *redis.Client {
	rdb := redis.NewClient(&redis.Options{
		Addr: "127.0.0.1:" + port, PoolSize: threads, ReadTimeout: patience, MaxRetries: -1,
	})
	for range threads {
		connection := rdb.Conn()
		defer connection.Close()
		must(connection.Ping(context.Background()).Result())
	}
	return rdb
}

func main() {
	port, script := os.Args[1], os.Args[2]
	// Pools last, as in an application, so that no sale pays for the connecting.
	pools := map[int]*redis.Client{}
	fmt.Println("ready")
	out := bufio.NewWriter(os.Stdout)
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		var c crowd
		var name string
		var replicas int
		must(fmt.Sscanf(input.Text(), "rush %s %d %d %d %d %d",
			&name, &c.threads, &c.clicksEach, &c.closesAfter, &c.buyers, &replicas))
		if pools[c.threads] == nil {
			pools[c.threads] = connect(port, c.threads)
		}
		clicks := c.rush(contenders(pools[c.threads], script, replicas)[name])
		fmt.Fprintln(out, len(clicks))
		for _, k := range clicks {
			fmt.Fprintln(out, k.user, k.won, k.sent.Nanoseconds(), k.answered.Nanoseconds())
		}
		must(0, out.Flush())
	}
}
