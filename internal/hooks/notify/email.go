package notify

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"slices"
	"strconv"
	"strings"

	"github.com/wneessen/go-mail"
	certutil "k8s.io/client-go/util/cert"

	"interlock.dev/interlock/internal/callout"
)

// maxMailEntries is higher than a chat's, since a mail pushes nothing else out of sight.
const maxMailEntries = 200

// mailOf is plain text, in an encoding that keeps lines within SMTP's 998 characters.
func (s Server) mailOf(d digest) (*mail.Msg, error) {
	d.shown = min(len(d.entries), maxMailEntries)
	var body strings.Builder
	for _, e := range d.all() {
		fmt.Fprintln(&body, e.title)
		for _, line := range slices.Concat(e.lines, []string{e.command, e.link}) {
			if line != "" {
				fmt.Fprintln(&body, "  "+line)
			}
		}
		fmt.Fprintln(&body)
	}
	message := mail.NewMsg(mail.WithNoDefaultUserAgent())
	message.Subject("[Interlock] " + d.headline())
	message.SetGenHeader("Auto-Submitted", "auto-generated")
	message.SetBodyString(mail.TypeTextPlain, body.String())
	err := message.From(string(s.target.Email.From))
	for _, to := range s.target.Email.To {
		err = errors.Join(err, message.AddTo(string(to)))
	}
	return message, err
}

func (s Server) sendMail(ctx context.Context, d digest) error {
	message, err := s.mailOf(d)
	if err != nil {
		return &Failure{Cause: "from or to is no mail address", Lasting: true}
	}
	config := &tls.Config{ServerName: s.url.Hostname(), MinVersion: tls.VersionTLS12}
	if bundle := s.target.Email.CABundle; len(bundle) > 0 {
		config.RootCAs, _ = certutil.NewPoolFromBytes(bundle) // NewServer has read it
	}
	port, _ := strconv.Atoi(s.url.Port()) // NewServer has set it
	options := []mail.Option{
		mail.WithPort(port), mail.WithTLSConfig(config), mail.WithTimeout(callout.CallTimeout),
		mail.WithDialContextFunc(func(_ context.Context, network, _ string) (net.Conn, error) { return s.dialMail(ctx, network, config) }),
	}
	// A password goes only over TLS. A relay that needs none may have no TLS either.
	password, hasPassword := s.url.User.Password()
	if s.url.Scheme == "smtps" || !hasPassword { // for smtps, dialMail has begun it
		options = append(options, mail.WithTLSPolicy(mail.TLSOpportunistic))
	}
	if hasPassword {
		options = append(options, mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover), mail.WithUsername(s.url.User.Username()), mail.WithPassword(password))
	}
	client, err := mail.NewClient(s.url.Hostname(), options...)
	if err == nil {
		err = client.DialAndSendWithContext(ctx, message)
	}
	if err == nil || message.IsDelivered() {
		return nil
	}
	return mailFailure(err)
}

// dialMail returns a connection that ends with ctx, so that a server which stalls cannot keep it.
func (s Server) dialMail(ctx context.Context, network string, config *tls.Config) (net.Conn, error) {
	conn, err := (&net.Dialer{}).DialContext(ctx, network, net.JoinHostPort(cmp.Or(s.IP, s.url.Hostname()), s.url.Port()))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if s.url.Scheme == "smtps" {
		return tls.Client(conn, config), nil
	}
	return conn, nil
}

// mailFailure keeps only the code of an answer, whose text often names the server or the user.
func mailFailure(err error) *Failure {
	code := 0
	if answer, ok := errors.AsType[*textproto.Error](err); ok {
		code = answer.Code
	} else if refusal, ok := errors.AsType[*mail.SendError](err); ok {
		code = refusal.ErrorCode()
	}
	switch {
	case code != 0:
		return &Failure{Cause: fmt.Sprintf("the mail server answered %d", code), Lasting: code >= 500}
	case strings.Contains(err.Error(), "STARTTLS"): // the library has no error value for it
		return &Failure{Cause: "the mail server offers no STARTTLS, and a password is sent only over TLS"}
	}
	return unreachable(err)
}
