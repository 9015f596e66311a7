// The JDK's HttpsServer on port 8443: java Server.java THREADS MILLISECONDS
// Each handshake sleeps for that long, as if it looked up its certificate.

import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsParameters;
import com.sun.net.httpserver.HttpsServer;
import java.io.File;
import java.net.InetSocketAddress;
import java.security.KeyStore;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SNIMatcher;
import javax.net.ssl.SNIServerName;
import javax.net.ssl.SSLContext;

public class Server {
    public static void main(String[] arguments) throws Exception {
        int threads = Integer.parseInt(arguments[0]);
        long nanoseconds = Long.parseLong(arguments[1]) * 1_000_000;
        char[] password = "password".toCharArray();
        var keys = KeyManagerFactory.getInstance("PKIX");
        keys.init(KeyStore.getInstance(new File("rsa.p12"), password), password);
        var context = SSLContext.getInstance("TLS");
        context.init(keys.getKeyManagers(), null, null);
        var lookup = new SNIMatcher(0) {
            public boolean matches(SNIServerName name) {
                LockSupport.parkNanos(nanoseconds);
                return true;
            }
        };
        var server = HttpsServer.create(new InetSocketAddress("127.0.0.1", 8443), 128);
        server.setHttpsConfigurator(new HttpsConfigurator(context) {
            public void configure(HttpsParameters parameters) {
                var own = context.getDefaultSSLParameters();
                own.setSNIMatchers(List.of(lookup));
                parameters.setSSLParameters(own);
            }
        });
        server.createContext("/", exchange -> {
            exchange.sendResponseHeaders(204, -1);
            exchange.close();
        });
        if (threads > 1) {
            server.setExecutor(Executors.newFixedThreadPool(threads));
        }
        server.start();
    }
}
