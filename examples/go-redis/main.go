// Buys, confirms and reads events with go-redis.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"log"
	"os"
	"regexp"
	"time"

	"github.com/redis/go-redis/v9"
)

const sale, patience = "sale:phone", 10 * time.Second

var lastingError = regexp.MustCompile(`^(ERR|WRONGTYPE|OOM|NOPERM) `)

// call resends after UNSURE or a failover. That is safe because every order is named.
func call(ctx context.Context, rdb redis.UniversalClient, args ...any) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for unsure := false; ; unsure = true {
		reply, err := rdb.Do(ctx, args...).Text()
		if err == nil || !unsure && lastingError.MatchString(err.Error()) {
			return reply, err
		}
		select {
		case <-ctx.Done():
			return "", fmt.Errorf("UNSURE %s may stand: %w", args[0], err)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func buy(ctx context.Context, rdb redis.UniversalClient, user, order string) error {
	// A refusal is no error: err is nil for SOLD_OUT too.
	answer, err := call(ctx, rdb, "SECKILL.BUY", sale, user, "ORDER", order)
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

func confirm(ctx context.Context, rdb redis.UniversalClient, order string) error {
	answer, err := call(ctx, rdb, "SECKILL.CONFIRM", sale, "ORDER", order)
	if err != nil {
		return err
	}
	if answer == "OK" {
		fmt.Printf("%s is paid\n", order)
	} else {
		fmt.Printf("%s is not confirmed: %s\n", order, answer)
	}
	return nil
}

func printEvents(ctx context.Context, rdb redis.UniversalClient) error {
	for cursor := "0"; ; {
		text, err := call(ctx, rdb, "SECKILL.EVENTS", sale, cursor, "FORMAT", "JSON")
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
	rdb := redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs:         []string{url.Addr},
		IsClusterMode: os.Getenv("REDIS_CLUSTER") == "1",
	})
	defer rdb.Close()

	ctx := context.Background()
	_, err = call(ctx, rdb, "SECKILL.STOCK.SET", sale, 1, "NX", "HOLD", "15m")
	check(err)
	check(buy(ctx, rdb, "mei", "order-1"))
	check(buy(ctx, rdb, "mei", "order-1")) // A resend takes no more stock.
	check(buy(ctx, rdb, "raj", "order-2"))
	check(confirm(ctx, rdb, "order-1"))
	check(printEvents(ctx, rdb))
	for _, user := range []string{"mei", "小明", "🎉"} {
		fmt.Println(partKey("sale:tv", 12, user))
	}
}
