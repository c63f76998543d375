package notify

import (
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

const token = "T0KEN"

// service is a server that refuses what breaks the documented rules of the real one.
type service struct {
	target v1alpha1.NotifyTarget
	code   int
	check  func(r *http.Request, body []byte) error
}

var services = map[string]service{
	"slack":       {v1alpha1.NotifyTarget{Slack: &v1alpha1.NotifyServer{}}, http.StatusOK, checkSlack},
	"teams":       {v1alpha1.NotifyTarget{Teams: &v1alpha1.NotifyServer{}}, http.StatusAccepted, checkTeams},
	"discord":     {v1alpha1.NotifyTarget{Discord: &v1alpha1.NotifyServer{}}, http.StatusOK, checkDiscord},
	"cloudEvents": {v1alpha1.NotifyTarget{CloudEvents: &v1alpha1.NotifyServer{}}, http.StatusNoContent, checkCloudEvent},
}

func require(condition bool, rule string) error {
	if condition {
		return nil
	}
	return errors.New(rule)
}

func within(s string, limit int) bool { return s != "" && utf8.RuneCountInString(s) <= limit }

var (
	slackEntity = regexp.MustCompile(`&(amp|lt|gt);`)
	slackOwn    = regexp.MustCompile("^(`interlock [-a-zA-Z0-9 ]+`|<https://console.example.com/[^|>]+\\|Open the run>)$")
)

func checkSlack(_ *http.Request, body []byte) error {
	var message struct {
		Text   string
		Mrkdwn *bool
		Blocks []slackBlock
	}
	escaped := func(s string) bool { return !strings.ContainsAny(slackEntity.ReplaceAllString(s, ""), "&<>") }
	err := errors.Join(json.Unmarshal(body, &message), require(len(message.Blocks) <= 50, "50 blocks"),
		require(escaped(message.Text) && message.Mrkdwn != nil && !*message.Mrkdwn, "the fallback is plain text"))
	for _, block := range message.Blocks {
		if block.Type == "section" {
			err = errors.Join(err, require(within(block.Text.Text, 3000), "3,000 characters"), require(block.Text.Type == "plain_text" && escaped(block.Text.Text), "plain text"))
		}
		for _, element := range block.Elements {
			err = errors.Join(err, require(element.Verbatim && slackOwn.MatchString(element.Text), "mrkdwn has only a command or a link"))
		}
	}
	return err
}

func checkTeams(_ *http.Request, body []byte) error {
	var message struct {
		Type        string
		Attachments []teamsAttachment
	}
	if err := errors.Join(json.Unmarshal(body, &message), require(len(body) <= 28_000, "28 KB"), require(message.Type == "message" && len(message.Attachments) == 1, "one card")); err != nil {
		return err
	}
	card := message.Attachments[0]
	err := require(card.ContentType == "application/vnd.microsoft.card.adaptive" && card.Content.Type == "AdaptiveCard" && card.Content.Version == "1.4", "an Adaptive Card")
	for _, element := range card.Content.Body {
		err = errors.Join(err, require(element.Type == "RichTextBlock" || element.Type == "ActionSet", "no element that reads Markdown"))
	}
	return err
}

var discordHarmless = regexp.MustCompile("\\\\.|`interlock [-a-zA-Z0-9 ]+`$")

func checkDiscord(r *http.Request, body []byte) error {
	var message struct {
		Embeds          []discordEmbed
		AllowedMentions struct{ Parse []string } `json:"allowed_mentions"`
	}
	err := errors.Join(json.Unmarshal(body, &message), require(len(message.Embeds) <= 10, "10 embeds"), require(r.URL.Query().Get("wait") == "true", "wait"),
		require(message.AllowedMentions.Parse != nil && len(message.AllowedMentions.Parse) == 0, "no mentions"))
	together := ""
	for _, e := range message.Embeds {
		together += e.Title + e.Description
		err = errors.Join(err, require(within(e.Title, 256) && within(e.Description+".", 4097), "an embed's size"),
			require(!strings.ContainsAny(discordHarmless.ReplaceAllString(e.Title+e.Description, ""), "*_~`|<>[]@\\"), "escaped"))
	}
	return errors.Join(err, require(within(together, 6000), "6,000 characters"))
}

func checkCloudEvent(r *http.Request, body []byte) error {
	var e struct{ SpecVersion, ID, Source, Type string }
	return errors.Join(json.Unmarshal(body, &e), require(len(body) <= 64<<10, "64 KiB"), require(r.Header.Get("Content-Type") == "application/cloudevents+json", "structured mode"),
		require(e.SpecVersion == "1.0" && e.ID != "" && e.Source != "" && e.Type != "", "required attributes"))
}

func serverFor(t *testing.T, target v1alpha1.NotifyTarget, handler http.HandlerFunc) Server {
	listener := httptest.NewServer(handler)
	t.Cleanup(listener.Close)
	server, err := NewServer(target, listener.URL+"/"+token+"\n")
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return server
}

// start returns the server, and a function that takes the bodies which it has accepted.
func (s service) start(t *testing.T) (Server, func() []string) {
	var mu sync.Mutex
	var bodies []string
	server := serverFor(t, s.target, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if err := s.check(r, body); err != nil {
			t.Errorf("the body breaks a rule: %v\n%s", err, body)
		}
		mu.Lock()
		defer mu.Unlock()
		bodies = append(bodies, string(body))
		w.WriteHeader(s.code)
	})
	return server, func() (taken []string) {
		mu.Lock()
		defer mu.Unlock()
		taken, bodies = bodies, nil
		return taken
	}
}

func waitingRuns(n int) (events []Event) {
	for i := range n {
		run := fmt.Sprint("run-", i)
		events = append(events, Event{
			ID: run, Type: v1alpha1.TransitionWaiting, Run: run, Namespace: "shop", Summary: "deleting ConfigMap shop/data", Requester: "bob", Message: "needs approval",
			Command: "interlock approve " + run + " -n shop", Link: "https://console.example.com/" + run,
		})
	}
	return events
}

// oddEvents have text of every length, made of what the services read as markup.
func oddEvents(r *rand.Rand) (events []Event) {
	words := []string{"<!channel>", "@everyone", "<@&1>", "[a](https://example.com)", "*", "_", "`", "&", "<", "\\", "\r\nBcc: x@example.com", "\x00", "\xff", "語", "😀", " "}
	odd := func() string {
		return strings.Repeat(words[r.IntN(len(words))]+words[r.IntN(len(words))], []int{1, 20, 200}[r.IntN(3)])
	}
	types := []v1alpha1.TransitionType{v1alpha1.TransitionWaiting, v1alpha1.TransitionDecided, v1alpha1.TransitionWaived, v1alpha1.TransitionRefused}
	for _, e := range waitingRuns(1 + r.IntN(14)) {
		for range 1 + r.IntN(7) {
			e.Type, e.Action, e.Summary, e.Requester, e.User, e.Message = types[r.IntN(len(types))], v1alpha1.ActionDeny, odd(), odd(), odd(), odd()
			events = append(events, e)
		}
	}
	return events
}

func TestAnyTextKeepsToEachServicesRules(t *testing.T) {
	for name, s := range services {
		server, _ := s.start(t)
		for seed := range uint64(20) {
			events := oddEvents(rand.New(rand.NewPCG(seed, 0)))
			NewWithT(t).Expect(server.Send(t.Context(), events)).To(Equal(len(events)), "%s, seed %d", name, seed)
		}
	}
}

func TestManyRunsMakeOneMessageThatCountsThemAll(t *testing.T) {
	g := NewWithT(t)
	events := append(waitingRuns(200), Event{Type: v1alpha1.TransitionWaived, Run: "last", Hook: "freeze", Message: "waived by alice"}, Event{Type: v1alpha1.TransitionPassed, Run: "last"})
	for name, more := range map[string]int{"slack": 191, "teams": 191, "discord": 192} {
		server, bodies := services[name].start(t)
		g.Expect(server.Send(t.Context(), events)).To(Equal(202))
		g.Expect(bodies()).To(ConsistOf(And(ContainSubstring("waived by alice"), ContainSubstring("interlock approve run-0 -n shop"), ContainSubstring("https://console.example.com/run-0"),
			ContainSubstring("And %d more (needs approval", more), ContainSubstring("interlock runs --all -n shop"))), name)
	}
}

func TestAnEntryTellsARunsStory(t *testing.T) {
	e := Event{Summary: "deleting ConfigMap shop/data", Requester: "bob"}
	waits, approves, passes := e, e, e
	waits.ID, waits.Type, waits.Message = "1", v1alpha1.TransitionWaiting, "hook a: needs approval"
	approves.ID, approves.Type, approves.Hook, approves.Action, approves.User, approves.Message = "2", v1alpha1.TransitionDecided, "a", v1alpha1.ActionApprove, "alice", "ticket 7"
	passes.ID, passes.Type = "3", v1alpha1.TransitionPassed
	g := NewWithT(t)
	g.Expect(entryOf([]Event{waits, approves})).To(Equal(entry{state: waiting, title: "Needs approval: deleting ConfigMap shop/data",
		lines: []string{"Asked by bob", "hook a: needs approval", "Hook a: approved by alice: ticket 7"}}))
	g.Expect(entryOf([]Event{waits, approves, passes})).To(Equal(entry{state: passed, title: "Passed: deleting ConfigMap shop/data",
		lines: []string{"Asked by bob", "Hook a: approved by alice: ticket 7"}}))
}

func TestFailuresSayWhenToRetryAndHideTheURL(t *testing.T) {
	for _, c := range []struct {
		code             int
		retryAfter, body string
		want             Failure
	}{
		{429, "30", "", Failure{Cause: "it answered 429", RetryAfter: 30 * time.Second}},
		{429, "1", `{"retry_after": 0.25}`, Failure{Cause: "it answered 429", RetryAfter: 250 * time.Millisecond}},
		{429, "999999", "", Failure{Cause: "it answered 429", RetryAfter: time.Hour}},
		{404, "", "channel_not_found", Failure{Cause: "it answered 404 channel_not_found"}},
		{404, "", "Cannot POST /" + token, Failure{Cause: "it answered 404"}},
		{410, "", "", Failure{Cause: "it answered 410", Lasting: true}},
		{307, "", "", Failure{Cause: "it answered 307, and redirects are not followed"}},
	} {
		calls := 0
		server := serverFor(t, services["cloudEvents"].target, func(w http.ResponseWriter, _ *http.Request) {
			if calls++; calls > 2 {
				w.Header().Set("Retry-After", c.retryAfter)
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(c.code)
				_, _ = io.WriteString(w, c.body)
			}
		})
		sent, err := server.Send(t.Context(), waitingRuns(5))
		NewWithT(t).Expect([]any{sent, err}).To(Equal([]any{2, &c.want}))
	}
}

func TestErrorsOfTheNetworkAndOfTheURLHideIt(t *testing.T) {
	g := NewWithT(t)
	listener := httptest.NewTLSServer(http.NotFoundHandler())
	server, err := NewServer(services["slack"].target, listener.URL+"/"+token)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(server.Send(t.Context(), waitingRuns(1))).Error().To(MatchError("its certificate is not trusted, or is for another name"))
	listener.Close()
	g.Expect(server.Send(t.Context(), waitingRuns(1))).Error().To(MatchError("it refuses the connection"))
	for _, address := range []string{"", token, "ftp://" + token, "https://a b/" + token, "https://host:" + token, "smtp://" + token} {
		g.Expect(NewServer(services["slack"].target, address)).Error().To(MatchError("it must be an https:// or http:// URL, of at most 4096 bytes"))
	}
}

// mailbox is the backend of a real SMTP server, and its one session.
type mailbox struct {
	mu       sync.Mutex
	refuse   int
	loggedIn bool
	to, mail []string
}

func (m *mailbox) NewSession(*smtp.Conn) (smtp.Session, error) { return m, nil }
func (*mailbox) AuthMechanisms() []string                      { return []string{sasl.Plain} }
func (*mailbox) Mail(string, *smtp.MailOptions) error          { return nil }
func (*mailbox) Reset()                                        {}
func (*mailbox) Logout() error                                 { return nil }

func (m *mailbox) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if user != "interlock" || password != "p@ss" {
			return smtp.ErrAuthFailed
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.loggedIn = true
		return nil
	}), nil
}

func (m *mailbox) Rcpt(to string, _ *smtp.RcptOptions) error {
	if m.refuse != 0 {
		return &smtp.SMTPError{Code: m.refuse, Message: "not here at " + token}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.to = append(m.to, to)
	return nil
}

func (m *mailbox) Data(r io.Reader) error {
	content, err := io.ReadAll(r)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.mail = append(m.mail, string(content))
	return err
}

// start serves with TLS by "smtps", STARTTLS by "smtp", and neither by "plain".
func (m *mailbox) start(t *testing.T, mode, user string) Server {
	g := NewWithT(t)
	certificates := httptest.NewTLSServer(nil)
	certificates.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	g.Expect(err).NotTo(HaveOccurred())
	server, config, scheme := smtp.NewServer(m), &tls.Config{Certificates: certificates.TLS.Certificates}, "smtp"
	server.MaxLineLength, server.AllowInsecureAuth = 1000, true
	switch mode {
	case "smtps":
		listener, scheme = tls.NewListener(listener, config), mode
	case "smtp":
		server.TLSConfig = config
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	target := &v1alpha1.EmailTarget{From: "Interlock <interlock@example.com>", To: []v1alpha1.EmailAddress{"a@example.com", "b@example.com"}}
	target.CABundle = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificates.Certificate().Raw})
	s, err := NewServer(v1alpha1.NotifyTarget{Email: target}, scheme+"://"+user+listener.Addr().String())
	g.Expect(err).NotTo(HaveOccurred())
	return s
}

func TestMailArrivesAsPlainText(t *testing.T) {
	for mode, user := range map[string]string{"smtp": "interlock:p%40ss@", "smtps": "interlock:p%40ss@", "plain": ""} {
		g, box := NewWithT(t), &mailbox{}
		events := waitingRuns(1)
		events[0].Summary, events[0].Message = "deleting 語\r\nBcc: c@example.com", strings.Repeat("語", 2000)
		server := box.start(t, mode, user)
		g.Expect(server.Send(t.Context(), events)).To(Equal(1), mode)
		g.Expect(server.Send(t.Context(), waitingRuns(200))).To(Equal(200), mode)
		g.Expect(box.loggedIn).To(Equal(user != ""))
		g.Expect(box.to).To(HaveExactElements("a@example.com", "b@example.com", "a@example.com", "b@example.com"))
		g.Expect(box.mail).To(HaveExactElements(Not(BeEmpty()), ContainSubstring("interlock approve run-199 -n shop")))

		message, err := mail.ReadMessage(strings.NewReader(box.mail[0]))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(message.Header).To(And(Not(HaveKey("Bcc")), HaveKeyWithValue("Content-Type", ConsistOf(HavePrefix("text/plain")))))
		g.Expect(new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))).To(Equal("[Interlock] Needs approval: deleting 語 Bcc: c@example.com"))
		g.Expect(io.ReadAll(quotedprintable.NewReader(message.Body))).To(ContainSubstring("  interlock approve run-0 -n shop\r\n  https://console.example.com/run-0"))
	}
}

func TestMailFailures(t *testing.T) {
	for _, c := range []struct {
		mode, user string
		refuse     int
		want       Failure
	}{
		{"smtp", "", 451, Failure{Cause: "the mail server answered 451"}},
		{"smtp", "", 550, Failure{Cause: "the mail server answered 550", Lasting: true}},
		{"smtp", "interlock:wrong@", 0, Failure{Cause: "the mail server answered 535", Lasting: true}},
		{"plain", "interlock:p%40ss@", 0, Failure{Cause: "the mail server offers no STARTTLS, and a password is sent only over TLS"}},
	} {
		g, box := NewWithT(t), &mailbox{refuse: c.refuse}
		_, err := box.start(t, c.mode, c.user).Send(t.Context(), waitingRuns(1))
		g.Expect(err).To(Equal(&c.want))
		g.Expect(box.loggedIn).To(BeFalse())
	}
}
