// Buys, confirms and reads events with go-redis.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"log"
	"os"
	"strconv"

	"github.com/redis/go-redis/v9"
)

const sale = "sale:phone"

func buy(ctx context.Context, rdb redis.UniversalClient, user, order string) error {
	// A refusal is no error: err is nil for SOLD_OUT too.
	answer, err := rdb.Do(ctx, "SECKILL.BUY", sale, user, "ORDER", order).Text()
	if err != nil {
		return err
	}
	if answer == "OK" {
		fmt.Printf("%s has %s\n", user, order)
	} else {
		fmt.Printf("%s is refused: %s\n", user, answer)
	}
	return nil
}

func confirm(ctx context.Context, rdb redis.UniversalClient, order string, replicas int) error {
	// WAIT covers only its own connection: a pipeline to one node keeps both commands on it.
	if cluster, ok := rdb.(*redis.ClusterClient); ok {
		node, err := cluster.MasterForKey(ctx, sale)
		if err != nil {
			return err
		}
		rdb = node
	}
	pipe := rdb.Pipeline()
	answer := pipe.Do(ctx, "SECKILL.CONFIRM", sale, "ORDER", order)
	wait := pipe.Do(ctx, "WAIT", replicas, 1000)
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	if copies, err := wait.Int(); err != nil || copies < replicas {
		return fmt.Errorf("%s is not replicated yet: confirm it again", order)
	}
	if answer.Val() == "OK" {
		fmt.Printf("%s is paid\n", order)
	} else {
		fmt.Printf("%s is not confirmed: %s\n", order, answer.Val())
	}
	return nil
}

func printEvents(ctx context.Context, rdb redis.UniversalClient) error {
	for cursor := "0"; ; {
		text, err := rdb.Do(ctx, "SECKILL.EVENTS", sale, cursor, "FORMAT", "JSON").Text()
		if err != nil {
			return err
		}
		var page struct {
			Cursor string
			Events []struct {
				Seq  int64
				Type string
			}
		}
		if err := json.Unmarshal([]byte(text), &page); err != nil || len(page.Events) == 0 {
			return err
		}
		for _, event := range page.Events {
			fmt.Printf("event %d: %s\n", event.Seq, event.Type)
		}
		cursor = page.Cursor
	}
}

// partKey is the key that a user buys from, where a sale is split into parts.
func partKey(name string, parts uint32, user string) string {
	return fmt.Sprintf("%s:%d", name, crc32.ChecksumIEEE([]byte(user))%parts)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	url, err := redis.ParseURL(os.Getenv("REDIS_URL"))
	if err != nil {
		log.Fatal("set REDIS_URL: ", err)
	}
	replicas := 0
	if text := os.Getenv("REDIS_REPLICAS"); text != "" {
		replicas, err = strconv.Atoi(text)
		check(err)
	}
	rdb := redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs:         []string{url.Addr},
		IsClusterMode: os.Getenv("REDIS_CLUSTER") == "1",
	})
	defer rdb.Close()

	ctx := context.Background()
	check(rdb.Do(ctx, "SECKILL.STOCK.SET", sale, 1, "NX", "HOLD", "15m").Err())
	check(buy(ctx, rdb, "mei", "order-1"))
	check(buy(ctx, rdb, "mei", "order-1")) // A resend takes no more stock.
	check(buy(ctx, rdb, "raj", "order-2"))
	check(confirm(ctx, rdb, "order-1", replicas))
	check(printEvents(ctx, rdb))
	for _, user := range []string{"mei", "小明", "🎉"} {
		fmt.Println(partKey("sale:tv", 12, user))
	}
}
