// Iceberg's own REST catalog fixture, on loopback, over a JDBC catalog.
// Usage: RestCatalog <port> [key=value ...]
import java.net.InetSocketAddress;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;

public class RestCatalog {
  public static void main(String[] args) throws Exception {
    Map<String, String> properties = new HashMap<>(Map.of("type", "jdbc", "jdbc.schema-version", "V1"));
    for (int i = 1; i < args.length; i++) properties.put(args[i].split("=", 2)[0], args[i].split("=", 2)[1]);
    var adapter = new RESTCatalogAdapter(CatalogUtil.buildIcebergCatalog("rest", properties, new Configuration()));
    ServletContextHandler context = new ServletContextHandler(ServletContextHandler.NO_SESSIONS);
    context.addServlet(new ServletHolder(new RESTCatalogServlet(adapter)), "/*");
    Server server = new Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
    server.setHandler(context);
    server.start();
    server.join();
  }
}
